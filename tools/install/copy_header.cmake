# Copies the header FROM to TO, putting ladder/ before the names of our headers that it includes.
file(READ "${FROM}" text)
string(REPLACE "#include \"" "#include \"ladder/" text "${text}")
file(WRITE "${TO}" "${text}")
