import { readFileSync } from 'node:fs';
import { Script } from 'node:vm';

/** Bytecode serves only the Node.js that made it. Any other compiles the source, which takes a little longer. */
export function bytecodeName(): string {
  return `core.${process.version}-${process.platform}-${process.arch}.bytecode`;
}

export function compile(filename: string, cachedData?: Buffer): Script {
  return new Script(`(function (module, require) {${readFileSync(filename, 'utf8')}\n})`, { filename, cachedData });
}
