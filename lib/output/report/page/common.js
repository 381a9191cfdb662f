// Text from the trace enters the page only as text nodes and canvas text.

const report = JSON.parse(document.getElementById('data').textContent);

function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function button(label, action, title = '') {
  return element('button', {type: 'button', onclick: action, title}, label);
}

function themeColor(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

function scaled(value, units) {
  const [size, name] = units.find(([least]) => value >= least * 0.9995) ?? units.at(-1);
  const amount = value / size;
  return `${amount >= 1000 ? Math.round(amount) : Number(amount.toPrecision(3))} ${name}`;
}

function formatDuration(ns) {
  return ns === 0 ? '0' : scaled(ns, [[1e9, 's'], [1e6, 'ms'], [1e3, 'µs'], [1, 'ns']]);
}

function formatValue(value, unit) {
  if (value === null) return '–';
  switch (unit) {
    case 'duration': return formatDuration(value);
    case 'time': return (value / 1e9).toFixed(9);
    case 'bytes': return scaled(value, [[2 ** 30, 'GiB'], [2 ** 20, 'MiB'], [1024, 'KiB'], [1, 'B']]);
    case 'share': return `${(100 * value).toFixed(1)}%`;
    case 'real': return value.toFixed(2);
    case 'count': return value.toLocaleString('en');
    default: return String(value);
  }
}

// The same text always has the same colour.
function hashOf(text) {
  let hash = 7;
  for (const letter of text) hash = (Math.imul(hash, 31) + letter.codePointAt(0)) >>> 0;
  return Math.imul(hash, 2654435761) >>> 8;
}

function showTooltip(event, text) {
  const tooltip = document.getElementById('tooltip');
  tooltip.hidden = !text;
  if (!text) return;
  tooltip.textContent = text;
  const {width, height} = tooltip.getBoundingClientRect();
  tooltip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - width - 20))}px`;
  tooltip.style.top = `${Math.min(event.clientY + 16, innerHeight - height - 4)}px`;
}

// Sizes a canvas for the screen, and gives its cleared context.
function beginDrawing(canvas, height) {
  canvas.style.height = `${height}px`;
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const context = canvas.getContext('2d');
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = '12px system-ui, sans-serif';
  context.textBaseline = 'middle';
  return context;
}

function drawFittedText(context, text, x, y, width) {
  if (width < 24) return;
  const needed = context.measureText(text).width;
  const letters = Math.floor(text.length * width / needed) - 2;
  if (needed <= width) context.fillText(text, x, y);
  else if (letters > 1) context.fillText(`${text.slice(0, letters)}…`, x, y);
}
