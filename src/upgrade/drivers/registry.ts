import { InvalidError } from '../../kube/errors.js';
import type { Driver, DriverContext } from './driver.js';
import type { DriverName } from './names.js';

const redis = async (context: DriverContext): Promise<Driver> =>
  new (await import('./redis/driver.js')).RedisDriver(context);

const DRIVERS: Readonly<Record<DriverName, (context: DriverContext) => Promise<Driver>>> = {
  redis,
  valkey: redis,
  postgres: async (context) => new (await import('./postgres/driver.js')).PostgresDriver(context),
  infinispan: async (context) => new (await import('./infinispan/driver.js')).InfinispanDriver(context),
};

export function openDriver(name: DriverName, context: DriverContext): Promise<Driver> {
  // A newer CRD lets through drivers that this version lacks.
  if (!Object.hasOwn(DRIVERS, name)) throw new InvalidError(`this rollwright has no driver "${name}"; update it`);
  return DRIVERS[name](context);
}
