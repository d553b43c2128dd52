ladder_stage()
