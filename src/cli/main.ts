#!/usr/bin/env node
import module from 'node:module';
import { join } from 'node:path';
import envPaths from 'env-paths';

// Node 22 and later can keep compiled code between starts. It covers only what is imported after this line.
const { enableCompileCache } = module as { enableCompileCache?(folder: string): unknown };
enableCompileCache?.(join(envPaths('weir', { suffix: '' }).cache, 'compiled'));

const { runProgram } = await import('./program.ts');
await runProgram(process.argv.slice(2));
// A server or library that left a handle open must not keep a finished command alive.
process.exit();
