import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import type { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { stripVTControlCharacters } from 'node:util';
import { codeOf, decodeText, fileProblem } from '../files.js';

interface Plugin {
  command: string;
  args: string[];
  env: NodeJS.ProcessEnv;
  interactive: boolean;
  installHint: string | undefined;
}

const HOLD_STDERR_MS = 3000;

/** A problem completes the sentence "the credential plugin …". Arguments may be secret, so it never shows them. */
export async function runPlugin(
  plugin: Plugin,
  closed: AbortSignal,
): Promise<{ output: string } | { problem: string }> {
  closed.throwIfAborted();
  const attended = plugin.interactive || process.stderr.isTTY;
  let child: ChildProcess | undefined;
  let stderr: ReturnType<typeof holdBack> | undefined;
  try {
    child = spawn(plugin.command, plugin.args, {
      env: plugin.env,
      stdio: [plugin.interactive ? 'inherit' : 'ignore', 'pipe', attended ? 'inherit' : 'pipe'],
    });
    if (child.stderr) stderr = holdBack(child.stderr);
    const [[code, signal], output] = await Promise.all([
      once(child, 'exit', { signal: closed }),
      buffer(child.stdout as Readable),
    ]);
    if (code === 0) return { output: decodeText(output) };
    // Its last words may still be in the pipe, and a daemon that it started may hold that open for ever.
    if (child.stderr?.readable) await Promise.race([once(child.stderr, 'close'), sleep(200, null, { ref: false })]);
    const said = oneLine(stderr?.text() ?? '').slice(-600);
    return { problem: `${signal ? `was ended by ${signal}` : `exited with code ${code}`}${said && `: ${said}`}` };
  } catch (error) {
    closed.throwIfAborted();
    if (codeOf(error) !== 'ENOENT') return { problem: `cannot be started: ${fileProblem(error)}` };
    return { problem: `was not found${plugin.installHint ? `. ${oneLine(plugin.installHint)}` : ''}` };
  } finally {
    stderr?.stop();
    // Without a pid the start failed, and a signal would have no process of its own to go to.
    if (child?.pid) child.kill();
    child?.stdout?.destroy();
    child?.stderr?.destroy();
    child?.unref();
  }
}

/**
 * Keeps a plugin's complaints for our one error message. A plugin that takes long may be showing a device code
 * and waiting for someone to enter it, so then its words are passed on.
 */
function holdBack(stderr: Readable): { text(): string; stop(): void } {
  let text = '';
  stderr.setEncoding('utf8').on('data', (chunk: string) => {
    text = (text + chunk).slice(-16_384);
  });
  const pass = (chunk: string) => process.stderr.write(chunk);
  const timer = setTimeout(() => {
    if (text) pass(text);
    stderr.on('data', pass);
  }, HOLD_STDERR_MS);
  return { text: () => text, stop: () => clearTimeout(timer) };
}

function oneLine(text: string): string {
  return stripVTControlCharacters(text)
    .replace(/[\s\p{Cc}]+/gu, ' ')
    .trim();
}
