import { expect, test } from 'vitest';
import {
  haveSamePermissions,
  translateAclRules,
} from '../../../../../src/upgrade/drivers/redis/configuration/acl-rules.js';

const shared = ['get', 'set', 'select', 'client', 'client|list', 'client|kill'];
const catalog = {
  categories: new Map([
    ['write', ['set', 'hsetex']],
    ['modern', ['get', 'hsetex']],
  ]),
  sourceCommands: new Set([...shared, 'hsetex', 'client|capa']),
  targetCommands: new Set(shared),
  targetCategories: new Set(['write']),
};

test.each([
  ['on ~* alldbs +@all -@write', ['on', '~*', '+@all', '-@write']],
  ['on -@all +hsetex +client|capa +client|list +select|0', ['on', '-@all', '+client|list', '+select|0']],
  ['on +@all -@modern', ['on', '+@all', '-get']],
  ['on ~a(+hsetex) -@all (~b* alldbs -@all +hsetex)', ['on', '~a(+hsetex)', '-@all', '(~b* -@all)']],
  ['on db=1 +@all', ['on', 'db=1', '+@all']],
])('the rules "%s" keep their meaning on an older server', (rules, translated) => {
  expect(translateAclRules(rules.split(' '), catalog)).toEqual(translated);
});

test.each([
  ['on #1 #2 -@all +@write', 'on sanitize-payload #2 #1 alldbs -@all +set', true],
  ['on -@all +client -client|kill', 'on -@all +client|list', true],
  ['on #1 +@all', 'on #2 +@all', false],
  ['on ~a* +@all', 'on ~* +@all', false],
  ['on +@all -set', 'on +@all', false],
  ['on -@all +select|0', 'on -@all +select|1', false],
  ['on db=1 +@all', 'on +@all', false],
  ['on -@all (~a* -@all +get)', 'on -@all (~a* -@all +set)', false],
])('"%s" and "%s" are the same rights: %s', (one, other, isSame) => {
  expect(haveSamePermissions(one.split(' '), other.split(' '), catalog)).toBe(isSame);
});
