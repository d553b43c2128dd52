# Each stage is a folder, and builds the program ladder-<folder>.
