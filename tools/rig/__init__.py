"""Any server under test: naming, building, starting, measuring, recording and stopping it."""
