// Lays the query's picture over the result's, as the match registered them, and shows it left of a divider.

const WHOLE = { left: 0, top: 0, right: 1, bottom: 1 };

function inPixels(box, [width, height]) {
  const { left, top, right, bottom } = box ?? WHOLE;
  return [left * width, top * height, (right - left) * width, (bottom - top) * height];
}

/** `differences` is null for pictures that were not registered, and `query` for footage that only the result has. */
export function drawWipe(canvas, query, found, differences, share) {
  const [width, height] = found.size;
  if (!width) return;
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const pen = canvas.getContext("2d");
  pen.drawImage(found.element, 0, 0, width, height);
  if (!query?.size[0]) return;
  const { region, query_region, mirrored, quarter_turns = 0, rotation = 0 } = differences ?? {};
  const [left, top, ...size] = inPixels(region, found.size);
  const [across, down] = quarter_turns % 2 ? size.toReversed() : size;
  pen.save();
  pen.beginPath();
  pen.rect(0, 0, share * width, height);
  pen.clip();
  pen.translate(left + size[0] / 2, top + size[1] / 2);
  pen.rotate((-(90 * quarter_turns + rotation) * Math.PI) / 180);
  pen.scale(mirrored ? -1 : 1, 1);
  pen.drawImage(query.element, ...inPixels(query_region, query.size), -across / 2, -down / 2, across, down);
  pen.restore();
  pen.fillStyle = "#fff";
  pen.fillRect(share * width - 1, 0, 2, height);
}
