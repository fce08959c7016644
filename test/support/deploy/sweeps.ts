/** `npm run test:chaos` asks for the long versions of the sweeps. */
export const IS_FULL = process.env.ROLLWRIGHT_FULL_SWEEP === '1';
