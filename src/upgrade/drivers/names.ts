export const DRIVER_NAMES = ['redis', 'valkey', 'infinispan', 'postgres'] as const;

export type DriverName = (typeof DRIVER_NAMES)[number];
