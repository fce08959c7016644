import { readFileSync } from 'node:fs';
import { mkdtemp, readFile, rm, symlink } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { Extractor, ExtractorConfig } from '@microsoft/api-extractor';

// An import would first scan all 9 MB of it for its export names.
const ts: typeof import('typescript') = createRequire(import.meta.url)('typescript');

/** File by file, and only where the entry point's declarations lead: a whole program takes several times as long. */
function emitDeclarations(outDir: string): void {
  const wanted = new Set(['index']);
  for (const module of wanted) {
    const fileName = join('src', `${module}.ts`);
    const { outputText } = ts.transpileDeclaration(readFileSync(fileName, 'utf8'), { fileName });
    ts.sys.writeFile(join(outDir, `${module}.d.ts`), outputText);
    for (const { fileName: imported } of ts.preProcessFile(outputText).importedFiles) {
      if (imported.startsWith('.')) wanted.add(join(dirname(module), imported.replace(/\.js$/, '')));
    }
  }
}

/** The types that the library's exports reach, and no others: as declarations to ship, and as a report to review. */
export async function extractPublicTypes(): Promise<{ declarations: string; report: string }> {
  const folder = await mkdtemp(join(tmpdir(), 'rollwright-types-'));
  try {
    await symlink(resolve('node_modules'), join(folder, 'node_modules'), 'junction');
    emitDeclarations(join(folder, 'types'));
    const config = ExtractorConfig.prepare({
      configObject: { ...ExtractorConfig.loadFile('api-extractor.json'), projectFolder: folder },
      configObjectFullPath: resolve('api-extractor.json'),
      packageJsonFullPath: resolve('package.json'),
    });
    const { errorCount } = Extractor.invoke(config, {
      localBuild: true,
      messageCallback(message) {
        // Its remarks are about the files in the temporary folder.
        if (message.category === 'console' && message.logLevel !== 'error') message.handled = true;
      },
    });
    if (errorCount > 0) throw new Error('the public types could not be extracted');
    const report = await readFile(config.reportFilePath, 'utf8');
    const untyped = report.match(/^[^/\n]*\bany\b.*/m);
    if (untyped) throw new Error(`a public type must be written out, as none is inferred across files: ${untyped[0]}`);
    return {
      declarations: await readFile(config.untrimmedFilePath, 'utf8'),
      // Its comments say only which types have documentation, which may change freely.
      report: report.replace(/^ *\/\/.*\n/gm, ''),
    };
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
