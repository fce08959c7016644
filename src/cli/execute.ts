import type { Report } from '../api/reports.js';
import { SYSTEM_CLOCK } from '../base/clock.js';
import { enumerate, reference } from '../base/wording.js';
import { InvalidError } from '../kube/errors.js';
import type { Change } from '../rollout/run.js';
import type { Outcome } from '../verdict/types.js';
import type { Program, Result } from './command.js';
import { Interrupts } from './interrupts.js';
import { OUTCOMES } from './outcomes.js';
import { interpret, isSet, split } from './parse.js';
import { openProgress } from './progress/open.js';
import type { Progress } from './progress/progress.js';
import { toSafeJson } from './terminal/escape.js';
import { line, prose, styled } from './terminal/line.js';
import { openScreen } from './terminal/screen.js';

/** Runs one command line, and ends the process. Every way out leads through `end`, which prints one result. */
export async function execute(program: Program, args: readonly string[]): Promise<void> {
  const [stdout, stderr] = await Promise.all([openScreen(process.stdout), openScreen(process.stderr)]);
  const words = split(program, args);
  const json = isSet(words, 'json');
  const changes: Change[] = [];
  let progress: Progress | undefined;
  let hasEnded = false;
  /** The command's name, where its report belongs on a CI run's page. */
  let published: string | undefined;

  /** For an end that the command did not report itself. What it had changed by then must not go untold. */
  const bare = (outcome: Outcome, message: string): Report => ({
    outcome,
    message:
      changes.length > 0
        ? `${message} (done so far: ${enumerate(changes.map((one) => `${reference(one)} ${one.action}`))})`
        : message,
    workloads: [],
    resources: [],
    ...(changes.length > 0 && { changes }),
    warnings: [],
  });

  async function end({ report, show, aside }: Result, exitCode = OUTCOMES[report.outcome].exitCode): Promise<void> {
    if (hasEnded) return;
    const shown = json ? `${toSafeJson(report, 2)}\n` : report.outcome === 'invalid' ? undefined : show?.();
    const trouble = aside?.() ?? [];
    hasEnded = true;
    interrupts.release();
    progress?.close();
    if (typeof shown === 'string') stdout.write(shown);
    else if (shown) stdout.print(shown);
    stderr.print(trouble);
    if (!shown?.length && trouble.length === 0 && report.outcome !== 'complete') {
      const [first = '', ...more] = report.message.split('\n');
      stderr.print([prose(0, styled('red', 'error: '), first), ...more.map((text) => prose(2, text))]);
    }
    if (published && process.env.GITHUB_ACTIONS === 'true') {
      await (await import('./github/publish.js')).publish(published, report, stderr, process.env.GITHUB_STEP_SUMMARY);
    }
    await stdout.flushed();
    const { failure } = stdout;
    if (failure) stderr.print([prose(0, styled('red', 'error: '), `the report could not be written: ${failure}`)]);
    await stderr.flushed();
    process.exit(exitCode || (failure ? OUTCOMES.unknown.exitCode : 0));
  }

  function fail(error: unknown): Promise<void> {
    const { first } = interrupts;
    if (first) return end({ report: bare('unknown', `interrupted by ${first.name}`) }, first.exitCode);
    if (error instanceof InvalidError) return end({ report: bare('invalid', error.message) });
    progress?.close();
    const stack = process.env.ROLLWRIGHT_DEBUG && error instanceof Error && error.stack;
    if (stack) stderr.print(stack.split('\n').map((text) => line(0, text)));
    const advice = stack ? '' : '; ROLLWRIGHT_DEBUG=1 shows where';
    const what = error instanceof Error ? error.message : String(error);
    return end({ report: bare('unknown', `unexpected error: ${what}${advice}`) });
  }

  const interrupts = new Interrupts(
    {
      notify: (message) => progress?.report({ type: 'note', message }),
      abandon: (report) => void (report ? end({ report }) : fail(undefined)),
    },
    SYSTEM_CLOCK,
  );
  process.on('uncaughtException', fail);

  async function run(): Promise<Result> {
    const request = interpret(program, words);
    if (request.type === 'version') {
      return { report: bare('complete', program.version), show: () => `rollwright ${program.version}\n` };
    }
    if (request.type === 'help') {
      const help = (await import('./help.js')).helpText(program, request.command ?? request.group, stdout.columns);
      return { report: bare('complete', help), show: () => help };
    }
    const { command, operands, flags, connection } = request;
    published = 'stableFor' in command.flags ? command.name : undefined;
    progress = await openProgress(stderr);
    for (const message of request.warnings) progress.report({ type: 'warning', message });
    return command.run({
      program,
      operands,
      flags,
      connection,
      json,
      stdout,
      signal: interrupts.signal,
      onProgress(event, how) {
        if (event.type === 'change') changes.push(event.change);
        if (!hasEnded && !how?.quietly) progress?.report(event);
      },
      outlastSignal: (notice, abandoned) => interrupts.outlast(notice, abandoned),
    });
  }

  await run().then(end).catch(fail);
}
