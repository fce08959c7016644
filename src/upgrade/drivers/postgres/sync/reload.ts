import { EngineError } from '../../driver.js';
import { delay } from '../../timing.js';
import type { Server } from '../connection/server.js';
import { literal } from '../connection/session.js';

/** pg_reload_conf only sends a signal. A session gets it after the postmaster has, and acts between two statements. */
export async function reloadConfiguration({ control, where, clock }: Server): Promise<void> {
  await control.release();
  const [before = ''] = await control.column('select pg_conf_load_time()::text, pg_reload_conf()');
  for (let tries = 0; tries < 500; tries++) {
    if ((await control.rows(`select where pg_conf_load_time() <> ${literal(before)}`)).length > 0) return;
    await delay(clock, 10);
  }
  throw new EngineError(`${where} does not reload its configuration`);
}
