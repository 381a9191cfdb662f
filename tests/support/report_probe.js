// Runs inside a report, uses it as a reader would, and leaves what it saw in the element #seen.

const seen = {errors: []};
addEventListener('error', event => seen.errors.push(event.message));
addEventListener('securitypolicyviolation', event => seen.errors.push(event.blockedURI));

const texts = selector => [...document.querySelectorAll(selector)].map(node => node.textContent);
const press = (within, label) =>
  [...document.querySelectorAll(`${within} button`)].find(one => one.textContent === label).click();
// A browser that only dumps the page may never produce a frame.
window.requestAnimationFrame = callback => setTimeout(callback, 1);
const settle = () => new Promise(resolve => setTimeout(resolve, 50));

function colorsOf(canvas) {
  const {data} = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height);
  return new Set(new Uint32Array(data.buffer));
}

async function useTimeline() {
  const canvas = document.querySelector('#timeline canvas');
  const after = async action => {
    action();
    await settle();
    return Number(canvas.dataset.inView);
  };
  seen.whole = await after(() => press('#timeline', 'Whole trace'));
  seen.has_timer_color = colorsOf(canvas).has(0xfff0b27f);
  const box = canvas.getBoundingClientRect();
  const point = {clientX: box.left + box.width / 2, clientY: box.top + 34};
  canvas.dispatchEvent(new PointerEvent('pointermove', point));
  [seen.tooltip] = texts('#tooltip');
  seen.zoomed = await after(() => press('#timeline', '+'));
  seen.wheeled = await after(
      () => canvas.dispatchEvent(new WheelEvent('wheel', {...point, ctrlKey: true, deltaY: -50})));
}

async function usePage() {
  seen.sections = texts('section > h2');
  seen.findings = texts('#findings li span');
  seen.foreign_elements = document.querySelectorAll('img, iframe, svg, b').length;
  seen.histograms = [...document.querySelectorAll('figure canvas')]
      .filter(canvas => colorsOf(canvas).size > 3).length;
  const flame = document.querySelector('#flame canvas');
  flame?.dispatchEvent(new MouseEvent('click'));
  seen.flame_colors = flame ? colorsOf(flame).size : 0;
  await useTimeline();
  const threads = '#cpu table[data-key=threads]';
  for (const order of ['descending', 'ascending']) {
    press(threads, 'tid');
    seen[order] = texts(`${threads} tbody td:first-child`);
  }
  seen.names = texts(`${threads} tbody td.text`);
}

addEventListener('load', async () => {
  await settle();
  await usePage().catch(error => seen.errors.push(String(error)));
  const result = document.createElement('pre');
  result.id = 'seen';
  result.textContent = JSON.stringify(seen).replace(/[^ -~]|[<>&]/g,
      letter => `\\u${letter.charCodeAt(0).toString(16).padStart(4, '0')}`);
  document.body.replaceChildren(result);
});
