# Draws the 500 µs rows for trees of t/bench/copy as SVG:
#   sudo ./dev bench copy | awk -f t/bench/plot.awk >docs/copy.svg
$1 == 500 && $2 !~ /^large/ {
  if (!($2 in panel)) { panel[$2] = panels++; name[panel[$2]] = $2 }
  p = panel[$2]; row = rows[p]++
  tool[p, row] = $3; took[p, row] = $4
  if ($4 > longest[p]) longest[p] = $4
}

END {
  height = 40 + int((panels + 1) / 2) * 130
  print "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"760\" height=\"" height "\"" \
    " font-family=\"sans-serif\" font-size=\"12\">"
  print "<rect width=\"100%\" height=\"100%\" fill=\"white\"/>"
  print "<text x=\"10\" y=\"20\">Seconds to copy, on a simulated file server with 500 µs" \
    " latency. Each panel has its own scale.</text>"
  for (p = 0; p < panels; p++) {
    x = 10 + p % 2 * 380; y = 50 + int(p / 2) * 130
    printf "<text x=\"%d\" y=\"%d\" font-weight=\"bold\">%s</text>\n", x, y, name[p]
    for (row = 0; row < rows[p]; row++) {
      top = y + 8 + row * 20; width = 240 * took[p, row] / longest[p]
      printf "<text x=\"%d\" y=\"%d\">%s</text>", x, top + 12, tool[p, row]
      printf "<rect x=\"%d\" y=\"%d\" width=\"%.1f\" height=\"15\" fill=\"%s\"/>",
        x + 72, top, width, tool[p, row] == "stagehand" ? "#1a6fb0" : "#b5b5b5"
      printf "<text x=\"%.1f\" y=\"%d\">%s</text>\n", x + 77 + width, top + 12, took[p, row]
    }
  }
  print "</svg>"
}
