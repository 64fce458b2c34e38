// The histogram of suspicion.

function drawHistogram(width, height) {
  const counts = data.histogram;
  const totals = counts[0].map((_, bin) => sum(counts.map((level) => level[bin])));
  const decades = Math.max(1, Math.ceil(Math.log10(Math.max(1, ...totals))));
  const [left, right, top, bottom] = [40, width - 10, 8, height - 24];
  const x = (share) => left + share * (right - left);
  const y = (n) => bottom - ((Math.log10(n) + 0.3) / (decades + 0.3)) * (bottom - top);

  const grid = Array.from({ length: decades + 1 }, (_, power) => [
    svg("path", { class: "rule", d: `M${left} ${y(10 ** power)}H${right}` }),
    svg("text", { x: left - 8, y: y(10 ** power) + 4, class: "end" }, compact(10 ** power)),
  ]);
  const ticks = [0, 0.25, 0.5, 0.75, 1].map((at) => svg("text", { x: x(at), y: height - 6 }, at));
  const bars = totals.map((_, bin) => {
    const [from, to] = [bin / totals.length, (bin + 1) / totals.length];
    // Flagged rows lie lowest, where a logarithmic scale leaves them room.
    return counts.map((level, at) => {
      if (!level[bin]) return null;
      const peak = y(sum(counts.slice(at).map((lower) => lower[bin])));
      const box = { x: x(from) + 1, y: peak, width: x(to) - x(from) - 2, height: bottom - peak };
      const title = `${data.levels[at]}, from ${from} to ${to}: ${plural(level[bin], "row")}`;
      return svg("rect", { ...box, class: `level-${at}` }, svg("title", {}, title));
    });
  });
  const label = { role: "img", "aria-label": "Histogram of suspicion" };
  return svg("svg", { width, height, ...label }, grid, ticks, bars);
}
