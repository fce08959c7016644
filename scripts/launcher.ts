#!/usr/bin/env node
// Becomes the command. It loads core.js as `require` would, but with the bytecode that the build has kept.
import { readFileSync } from 'node:fs';
import { Module } from 'node:module';
import { join } from 'node:path';
import { bytecodeName, compile } from './bytecode.js';

function readBytecode(): Buffer | undefined {
  try {
    return readFileSync(join(__dirname, bytecodeName()));
  } catch {
    return undefined;
  }
}

const file = join(__dirname, 'core.js');
const core = new Module(file);
require.cache[file] = core;
compile(file, readBytecode()).runInThisContext()(core, require);
core.loaded = true;
core.exports['src/cli/main.ts']();
