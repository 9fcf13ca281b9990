// @ts-check
/** @type {(size: number) => void} */
const buffer = require(process.argv[2]);

function resize() { // @js_resize
  buffer(9001);
}

function decode() { // @js_decode
  buffer(9002);
}

resize();
decode();
