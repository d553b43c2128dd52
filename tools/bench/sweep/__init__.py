"""`./ladder bench load`: a load that the user designs, swept over any of its conditions.

Measuring: `flags` reads a `Design`, with `amounts` for its numbers and `exchange` for its files.
`experiments` makes a case of each combination, `protocol` starts servers that do not speak HTTP,
and `generator` drives tools/bench/drivers/load.

Presenting: `sections` says what the report shows, `knee` finds a curve's knee, and `curves` draws.
"""
