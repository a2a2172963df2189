import { useMemo } from 'react';
import type { Report } from '../../../src/server/shapes.ts';
import { Story } from '../model/story.ts';
import { LabelTags } from '../parts/badges.tsx';
import { Icon } from '../parts/icon.tsx';
import { RunPanels } from '../run/panels.tsx';

export function ReportScreen({ report }: { report: Report }) {
  const story = useMemo(() => {
    const told = new Story(report.detail, true);
    told.apply(report);
    return told;
  }, [report]);
  const origins = report.label.sources.map(({ origin }) => origin).join(', ');
  return (
    <main className="report">
      <div className="report-bar" role="note">
        <span className="brand">
          <Icon name="weir" />
          Weir report
        </span>
        <span>
          Its contents are <LabelTags label={report.label} /> {origins && `and come from: ${origins}`}
        </span>
      </div>
      <RunPanels story={story} report={report} />
    </main>
  );
}
