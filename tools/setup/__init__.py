"""What every command stands on: packages, the Python environment, the build and the stages."""
