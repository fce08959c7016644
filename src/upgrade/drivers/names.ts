export const DRIVER_NAMES = ['redis', 'valkey', 'infinispan'] as const;

export type DriverName = (typeof DRIVER_NAMES)[number];
