export const DRIVER_NAMES = ['redis', 'valkey'] as const;

export type DriverName = (typeof DRIVER_NAMES)[number];
