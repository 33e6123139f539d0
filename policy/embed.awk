# Turns the Lua files into C++ initializers, one {"MODULE", "SOURCE"} for each.
FNR == 1 {
  if (NR > 1) print ")lua\"},"
  module = FILENAME
  sub(/^.*policy\//, "", module)
  sub(/\.lua$/, "", module)
  gsub(/\//, ".", module)
  printf "{\"%s\", R\"lua(", module
}
{ print }
END { print ")lua\"}," }
