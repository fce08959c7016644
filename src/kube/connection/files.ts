import { readFileSync } from 'node:fs';
import { InvalidError } from '../errors.js';

const PROBLEMS: Record<string, string> = {
  ENOENT: 'no such file',
  ENOTDIR: 'no such file',
  EACCES: 'permission denied',
  EISDIR: 'it is a directory',
  EROFS: 'the file system is read-only',
};

export function codeOf(error: unknown): string {
  return error instanceof Error && 'code' in error ? String(error.code) : '';
}

export function fileProblem(error: unknown): string {
  return PROBLEMS[codeOf(error)] ?? codeOf(error);
}

/** Windows PowerShell's `>` writes UTF-16, and Notepad a byte-order mark. */
export function decodeText(bytes: Buffer): string {
  const even = bytes.subarray(0, bytes.length & ~1);
  let text: string;
  if (bytes[0] === 0xff && bytes[1] === 0xfe) text = even.toString('utf16le');
  else if (bytes[0] === 0xfe && bytes[1] === 0xff) text = Buffer.from(even).swap16().toString('utf16le');
  else text = bytes.toString();
  return text.replace(/^\uFEFF/, '');
}

export function readText(what: string, path: string): string {
  try {
    return decodeText(readFileSync(path));
  } catch (error) {
    // A key or a whole kubeconfig, plain or in base64, is easily put where its path belongs.
    if (/\n|-----BEGIN|[A-Za-z0-9+]{80}|LS0tLS1CRUdJT/.test(path) || codeOf(error) === 'ENAMETOOLONG') {
      throw new InvalidError(
        `cannot read the ${what}: expected the path of a file, but got what looks like its content`,
      );
    }
    throw new InvalidError(`cannot read the ${what} ${path}: ${fileProblem(error)}`);
  }
}
