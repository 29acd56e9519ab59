export default {
  root: "interop",
  base: "./",
  logLevel: "error",
  build: { emptyOutDir: true, minify: false, assetsInlineLimit: 0, reportCompressedSize: false },
};
