import { type Finding, type Severity, wordsOf } from '../agent/iterative-findings.ts';
import type { ScanReport } from '../agent/iterative-report.ts';
import { WeirError } from '../base/errors.ts';
import { isRecord } from '../base/json.ts';
import { digest } from '../base/text.ts';
import type { RunResult } from './result.ts';

const LEVELS: Record<Severity, string> = {
  critical: 'error',
  high: 'error',
  medium: 'warning',
  low: 'note',
  info: 'note',
};

const isScanReport = (data: unknown): data is ScanReport =>
  isRecord(data) && Array.isArray(data.findings) && Array.isArray(data.unread) && Array.isArray(data.failed);

/** The findings of a run that ends in an iterative flow, as a SARIF 2.1.0 log. Throws an `input` error for any other. */
export function toSarif({ name, status, data }: Pick<RunResult, 'name' | 'status' | 'data'>): object {
  if (!isScanReport(data)) {
    throw new WeirError(
      'input',
      `The run of "${name}" has no findings to write as SARIF: only an iterative flow that got as far as its report has them.`,
    );
  }
  const notice = (level: string, text: string, file: string) => ({
    level,
    message: messageOf(text),
    locations: [{ physicalLocation: { artifactLocation: artifact(file) } }],
  });
  const { findings, failed, skipped, unread, summary: _, ...coverage } = data;
  return {
    $schema: 'https://json.schemastore.org/sarif-2.1.0.json',
    version: '2.1.0',
    runs: [
      {
        tool: { driver: { name: 'Weir', rules: [...new Set(findings.map(ruleOf))].map(describeRule) } },
        automationDetails: { id: `${name}/` },
        invocations: [
          {
            executionSuccessful: status === 'completed',
            toolExecutionNotifications: [
              ...failed.map(({ file, error }) => notice('error', `Failed: ${error}`, file)),
              ...skipped.map(({ file, reason }) => notice('note', `Skipped: ${reason}`, file)),
              ...unread.map((file) => notice('warning', 'Not read.', file)),
            ],
          },
        ],
        results: findings.map(sarifResult),
        properties: coverage,
      },
    ],
  };
}

const ruleOf = ({ category }: Finding): string => wordsOf(category).join('-').slice(0, 100) || 'other';

const describeRule = (id: string) => ({ id, shortDescription: { text: id.replaceAll('-', ' ') } });

const artifact = (file: string) => ({ uri: file.split('/').map(encodeURIComponent).join('/'), uriBaseId: '%SRCROOT%' });

/** In a SARIF message, square brackets make a link and braces a placeholder. */
const messageOf = (text: string) => ({ text: text.replace(/[\\[\]]/g, '\\$&').replace(/[{}]/g, '$&$&') });

function sarifResult(finding: Finding): object {
  const { file, line, severity, description, evidence, confirmed } = finding;
  const region = line === null ? undefined : { startLine: line, snippet: confirmed ? { text: evidence } : undefined };
  return {
    ruleId: ruleOf(finding),
    // A claim that the file does not bear out must not fail anybody's build.
    level: confirmed ? LEVELS[severity] : 'note',
    message: messageOf(confirmed ? description : `Unconfirmed: ${description}`),
    locations: [{ physicalLocation: { artifactLocation: artifact(file), region } }],
    partialFingerprints: { 'evidenceHash/v1': digest(wordsOf(evidence).join(' ')) },
    properties: { severity, confirmed },
  };
}
