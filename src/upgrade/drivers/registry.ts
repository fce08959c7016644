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
  return DRIVERS[name](context);
}
