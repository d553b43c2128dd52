"""`./ladder bench`: the benchmark harness.

Measuring: `command` reads the command line, a module in `suites` lists its experiments, and
`runner` takes them through shuffled rounds. In each `trial`, the rig starts one of the
`contenders`, `loads` drives it, and the rig reads what that cost.

Presenting: `results` is the stored format, and `stats`, `tables` and `charts` work from it alone.

    keepalive = results.load(results.REFERENCE).suite("keepalive")
    case = {"load": "wrk", "file": "4K"}
    epoll, nginx = keepalive.cell("03-epoll", **case), keepalive.cell("nginx", **case)
    tables.figure(epoll, "cpu_us")                      # the median, with its unit
    stats.ratio(epoll, nginx, "cpu_us")                 # as text: the paired ratio and its verdict
    tables.of_case(keepalive.select(**case), ["cpu_us", "p99_us"]).markdown()
    tables.across(keepalive.select(load="wrk"), "cpu_us", "file").html()
    charts.bars(keepalive.select(**case), "cpu_us")     # SVG
    charts.lines(keepalive.select(load="wrk"), "cpu_us", "file")
"""
