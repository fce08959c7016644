import { basename } from 'node:path';
import { COMMANDS } from './commands.js';
import { execute } from './execute.js';

declare const ROLLWRIGHT_VERSION: string;

const [, file = '', ...args] = process.argv;
const name = basename(file).startsWith('kubectl-') ? 'kubectl rollwright' : 'rollwright';

void execute({ name, version: ROLLWRIGHT_VERSION, commands: COMMANDS }, args);
