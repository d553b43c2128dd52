"""./ladder watch and ./ladder trace: two views of the rig's recording.

`scenes` has the scripts. `lanes` arranges a recording's events and `findings` explains them, for
the `page`, the `still` picture and `perfetto`. `trace` is the view as text.
"""
