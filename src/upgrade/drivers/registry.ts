import { InvalidError } from '../../kube/errors.js';
import type { Driver, DriverContext } from './driver.js';
import type { DriverName } from './names.js';

const redis = async (surroundings: DriverContext): Promise<Driver> =>
  new (await import('./redis/driver.js')).RedisDriver(surroundings);

const DRIVERS: Readonly<Record<DriverName, (surroundings: DriverContext) => Promise<Driver>>> = {
  redis,
  valkey: redis,
  postgres: async (surroundings) => new (await import('./postgres/driver.js')).PostgresDriver(surroundings),
  infinispan: async (surroundings) => new (await import('./infinispan/driver.js')).InfinispanDriver(surroundings),
};

export function openDriver(name: DriverName, surroundings: DriverContext): Promise<Driver> {
  // A newer CRD lets through drivers that this version lacks.
  if (!Object.hasOwn(DRIVERS, name)) throw new InvalidError(`this rollwright has no driver "${name}"; update it`);
  return DRIVERS[name](surroundings);
}
