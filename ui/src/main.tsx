import '@xyflow/react/dist/base.css';
import './styles/theme.css';
import './styles/controls.css';
import './styles/shell.css';
import './styles/run.css';
import './styles/diagram.css';
import './styles/charts.css';
import './styles/detail.css';
import './styles/prose.css';
import { createRoot } from 'react-dom/client';
import type { Report } from '../../src/server/shapes.ts';
import { takeToken } from './model/api.ts';
import { App } from './screens/app.tsx';
import { ReportScreen } from './screens/report.tsx';

const embedded = document.getElementById('report')?.textContent;
if (!embedded) takeToken();
createRoot(document.getElementById('root') as HTMLElement).render(
  embedded ? <ReportScreen report={JSON.parse(embedded) as Report} /> : <App />,
);
