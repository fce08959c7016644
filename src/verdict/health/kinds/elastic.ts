import { textAt } from '../conditions.js';
import type { HealthRules } from '../types.js';

/** Elastic's operator gives a colour. Red is also how each starts, and a single node with a replicated index stays yellow. */
export const ELASTIC: HealthRules = {
  'k8s.elastic.co': (object) => {
    const [colour, phase] = [textAt(object, 'status', 'health'), textAt(object, 'status', 'phase')];
    if (colour === 'yellow' && phase === 'Ready')
      return { state: 'unknown', message: 'its health is yellow: it serves, but some replicas have no node' };
    return colour === 'red' && phase !== 'Ready' && phase !== 'Invalid'
      ? { state: 'progressing', message: 'its health is red' }
      : undefined;
  },
};
