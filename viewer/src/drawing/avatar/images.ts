/** An image's size from its header, since a small file can decode into gigabytes. */

/** Null for anything but a PNG, JPEG, WebP, AVIF or KTX2 file. */
export function pixelsOf(image: ArrayBuffer): number | null {
  const view = new DataView(image);
  const start = new Uint8Array(image, 0, Math.min(image.byteLength, 4096));
  const text = String.fromCharCode(...start);
  try {
    if (text.startsWith("\x89PNG")) return view.getUint32(16) * view.getUint32(20);
    if (text.startsWith("\xff\xd8")) return jpegPixels(view);
    if (text.startsWith("WEBPVP8", 8)) return webpPixels(view, text[15]);
    if (text.startsWith("KTX 20", 1)) return view.getUint32(20, true) * view.getUint32(24, true);
    const extent = text.startsWith("ftypavi", 4) ? text.indexOf("ispe") : -1;
    return extent < 0 ? null : view.getUint32(extent + 8) * view.getUint32(extent + 12);
  } catch {
    return null; // cut short
  }
}

function jpegPixels(view: DataView): number | null {
  for (let at = 2; view.getUint8(at) === 0xff; ) {
    const marker = view.getUint8(at + 1);
    const startsFrame = marker >> 4 === 0xc && ![0xc4, 0xc8, 0xcc].includes(marker);
    if (startsFrame) return view.getUint16(at + 5) * view.getUint16(at + 7);
    at += marker === 0xff ? 1 : 2 + view.getUint16(at + 2);
  }
  return null;
}

function webpPixels(view: DataView, form: string | undefined): number {
  const bits = (at: number, skip: number, count: number) =>
    (view.getUint32(at, true) >>> skip) & (2 ** count - 1);
  if (form === "X") return (bits(24, 0, 24) + 1) * (bits(26, 8, 24) + 1);
  if (form === "L") return (bits(21, 0, 14) + 1) * (bits(21, 14, 14) + 1);
  return bits(26, 0, 14) * bits(26, 16, 14);
}
