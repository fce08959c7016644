import { readFileSync } from 'node:fs';
import { Script } from 'node:vm';

/** Bytecode serves only the Node.js that made it. Any other compiles the source, which takes a little longer. */
export function bytecodeName(): string {
  return `core.${process.version}-${process.platform}-${process.arch}.bytecode`;
}

/** `kept` is a source followed by its bytecode. V8 compares only the length, and so would overlook a patch to the file. */
export function compile(filename: string, kept?: Buffer): Script {
  const source = readFileSync(filename);
  const cachedData = kept?.subarray(0, source.length).equals(source) ? kept.subarray(source.length) : undefined;
  return new Script(`(function (module, require) {${source}\n})`, { filename, cachedData });
}
