// Sortable tables, and the histograms and tables within their rows.

function histogramFigure(caption, bars, unit) {
  const canvas = element('canvas', {width: 400, height: 150, ariaLabel: caption, role: 'img'});
  const color = themeColor('faint');
  const range = ({from, to}) => `${formatValue(from, unit)} to ${formatValue(to, unit)}`;
  // Chart.js measures the canvas, so that must be in the page first.
  queueMicrotask(() => new Chart(canvas, {
    type: 'bar',
    data: {
      labels: bars.map(bar => formatValue(bar.from, unit)),
      datasets: [{
        data: bars.map(bar => bar.count || null),
        backgroundColor: themeColor('accent'),
        minBarLength: 2,
        categoryPercentage: 1,
        maxBarThickness: 48,
      }],
    },
    options: {
      responsive: false,
      animation: false,
      interaction: {mode: 'index', intersect: false},
      plugins: {
        legend: {display: false},
        tooltip: {displayColors: false, callbacks: {title: ([item]) => item ? range(bars[item.dataIndex]) : ''}},
      },
      scales: {
        x: {grid: {display: false}, ticks: {color, maxRotation: 0, autoSkipPadding: 12}},
        y: {grid: {color: themeColor('line')}, ticks: {color, maxTicksLimit: 4, precision: 0}},
      },
    },
  }));
  return element('figure', {}, element('figcaption', {}, caption), canvas);
}

const isDetail = cell => cell !== null && typeof cell === 'object';

function shownColumns(table) {
  const saysSomething = (cell, unit) =>
    cell !== null && cell !== '' && !isDetail(cell) && !(unit === 'duration' && cell === 0);
  return table.columns.map((column, index) => ({...column, index})).filter(
      ({heading, unit, index}) => heading && table.rows.some(row => saysSomething(row[index], unit)));
}

function histogramsOf(table, row, suffix = '') {
  return table.columns.flatMap(({heading, unit}, index) =>
    heading && Array.isArray(row[index]) && row[index].length ?
        [histogramFigure(heading + suffix, row[index], unit)] : []);
}

function detailsOf(table, row) {
  const tables = table.columns.flatMap(({heading}, index) =>
    heading && row[index]?.rows?.length ? tableView({...row[index], title: heading}) : []);
  return [element('div', {className: 'charts'}, ...histogramsOf(table, row)),
          element('div', {className: 'blocks'}, ...tables)];
}

function cellView(table, row, {unit, index}, showTime) {
  const text = formatValue(row[index], unit);
  const cell = element('td', unit === 'text' ? {className: 'text', title: text} : {});
  const length = table.columns.findIndex(({key}) => key === 'duration_ns' || key === 'latency_ns');
  cell.append(unit === 'time' && length >= 0 && showTime ?
      button(text, () => showTime(row[index], row[length]), 'Show in the timeline') : text);
  return cell;
}

function rowView(table, row, columns, canOpen, showTime) {
  const line = element('tr', {className: 'row'},
      ...columns.map(column => cellView(table, row, column, showTime)));
  if (!canOpen) return line;
  let detail = null;
  const opener = button('▸', () => {
    detail?.remove();
    detail = detail ? null : element('tr', {className: 'detail'},
        element('td', {colSpan: columns.length + 1}, ...detailsOf(table, row)));
    if (detail) line.after(detail);
    opener.textContent = detail ? '▾' : '▸';
    opener.ariaExpanded = String(Boolean(detail));
  }, 'Details');
  line.prepend(element('td', {}, opener));
  return line;
}

function compareCells(one, other) {
  if (one === null || other === null) return (other === null) - (one === null);
  return typeof one === 'string' ? one.localeCompare(other, 'en', {numeric: true}) : one - other;
}

function gridView(table, showTime) {
  const columns = shownColumns(table);
  const canOpen = table.columns.some(({heading}, index) => heading && isDetail(table.rows[0][index]));
  const rows = [...table.rows];
  let limit = 10;
  const body = element('tbody');
  const more = button(`Show all ${rows.length}`, () => { limit = Infinity; fill(); });
  const fill = () => {
    body.replaceChildren(
        ...rows.slice(0, limit).map(row => rowView(table, row, columns, canOpen, showTime)));
    more.hidden = rows.length <= limit;
  };
  const headings = columns.map(({heading, unit, index}) => {
    const cell = element('th', {className: unit === 'text' ? 'text' : '', scope: 'col'});
    cell.append(button(heading, () => {
      const descends = cell.ariaSort ? cell.ariaSort === 'ascending' : unit !== 'text';
      for (const other of headings) other.ariaSort = null;
      cell.ariaSort = descends ? 'descending' : 'ascending';
      rows.sort((one, other) => (descends ? -1 : 1) * compareCells(one[index], other[index]));
      fill();
    }, 'Sort'));
    return cell;
  });
  fill();
  const head = element('tr', {}, ...(canOpen ? [element('th')] : []), ...headings);
  const grid = element('table', {}, element('thead', {}, head), body);
  grid.dataset.key = table.key;
  const rest = table.omitted ? ` ${formatValue(table.omitted, 'count')} more are left out.` : '';
  return [element('div', {className: 'scroller'}, grid), element('p', {className: 'hint'}, more, rest)];
}

function tableView(table, showTime = null) {
  if (!table.title || !table.rows.length) return [];
  const title = element('h3', {}, table.title);
  const charts = element('div', {className: 'charts'});
  if (table.key) {
    for (const row of table.rows.slice(0, 3))
      charts.append(...histogramsOf(table, row, `: ${row[0]}`).slice(0, table.rows.length > 1 ? 1 : 3));
    return [element('div', {}, title, ...gridView(table, showTime), charts)];
  }
  const [row] = table.rows;
  const facts = shownColumns(table).map(({heading, unit, index}) =>
    element('div', {}, element('dt', {}, heading), element('dd', {}, formatValue(row[index], unit))));
  charts.append(...histogramsOf(table, row));
  return [element('div', {}, title, element('dl', {}, ...facts), charts)];
}
