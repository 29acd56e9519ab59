import assert from "node:assert/strict";
import { test } from "node:test";
import { Color } from "three";
import { isLight } from "../src/drawing/card/colors";
import { lagOf } from "../src/drawing/card/players";
import { readSvg } from "../src/drawing/card/svg";
import { fit, LINE_HEIGHT, paragraphsOf, wrap } from "../src/drawing/card/wrap";
import { formOf, SLAB_M } from "../src/world/form";
import { cardOf } from "./cards";

const measure = (text: string) => [...text].length / 2;
const linesOf = (text: string, letters: number) =>
  wrap(paragraphsOf(text, measure), letters / 2).map((line) => line.text);
const svgOf = (text: string, encoding: BufferEncoding = "utf8") =>
  readSvg(new Uint8Array(Buffer.from(text, encoding)).buffer);

test("text breaks at spaces and line ends, and never before punctuation", () => {
  assert.deepEqual(linesOf("one, two three\r\n\nfour\n", 8), ["one, two", "three", "", "four"]);
  const lines = linesOf("吾輩は猫である。名前は「まだ」無い。", 4);
  assert.ok(lines.length >= 5 && lines.every((line) => !/^[。」]|「$/.test(line)), `${lines}`);
});

test("only a very long word is broken, and never inside a letter", () => {
  assert.deepEqual(linesOf("extraordinary", 5), ["extraordinary"]);
  assert.deepEqual(linesOf("e\u0301".repeat(20), 9), Array(5).fill("e\u0301".repeat(4)));
});

test("a paragraph takes the direction of its first letter", () => {
  const directions = paragraphsOf("1. שלום a\na שלום", measure).map((each) => each.rightToLeft);
  assert.deepEqual(directions, [true, false]);
});

test("text of any length fills its panel and stays inside it", () => {
  for (const text of ["7", "A wide banner", "word ".repeat(800), "x".repeat(4000)]) {
    const { em, lines } = fit(paragraphsOf(text, measure), 3, 1);
    const width = Math.max(...lines.map((line) => line.width * em)) / 3;
    const filled = Math.max(width, lines.length * LINE_HEIGHT * em);
    assert.ok(filled > 0.9 && filled <= 1, `${filled}`);
  }
});

test("ink is dark on light colours", () => {
  const light = ["yellow", "gray", "navy", "crimson"].map((name) => isLight(new Color(name)));
  assert.deepEqual(light, [true, true, false, false]);
});

test("an SVG file's size comes from its width and height, or else its viewBox", () => {
  const sizes = [
    '<!-- <svg width="1" height="1"> --><svg\r\nwidth="1in" height=\'72pt\' stroke-width="3">',
    '<?xml version="1.0"?><svg width="100%" height="100%" viewBox="5,5 40 20">',
    "<svg>",
  ].map((text) => svgOf(text)?.size);
  assert.deepEqual(sizes, [[96, 96], [40, 20], null]);
  assert.deepEqual(svgOf('\ufeff<svg viewBox="0 0 2 1"/>', "utf16le")?.size, [2, 1]);
  assert.equal(svgOf("words about <svg>"), null);
});

test("an SVG file is given a size, a viewBox and a namespace, and keeps its accents", () => {
  const file = '<?xml version="1.0" encoding="ISO-8859-1"?><svg width="4" height="2">é</svg>';
  assert.match(
    svgOf(file, "latin1")?.at([512, 256], [1, 1]) ?? "",
    /^<svg xmlns=".*" width="512" height="256" viewBox="0 0 4 2">é<\/svg>$/,
  );
});

test("a video catches up the shorter way round its loop", () => {
  assert.deepEqual([lagOf(1003, 2, 10), lagOf(1001, 9, 10), lagOf(1009, 1, 10)], [1, 2, -2]);
});

test("a flat card is a slab unless it names a shape, and only safe links are kept", () => {
  const thickness = (more: object) => formOf(cardOf({ type: "2d", scale: 2, ...more })).scale.z;
  assert.deepEqual([thickness({}), thickness({ shape: "box" })], [SLAB_M, 2]);
  const links = ["https://a.example/", "javascript:alert(1)", 5];
  assert.deepEqual(
    links.map((link) => formOf(cardOf({ link })).link),
    ["https://a.example/", null, null],
  );
});
