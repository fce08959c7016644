// Runs each check whose name it is sent, and answers with the result.
import { CHECKS } from './checks.js';

process.on('message', async (name) => process.send?.(await CHECKS.find((check) => check.name === name)?.run()));
