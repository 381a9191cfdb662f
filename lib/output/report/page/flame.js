// The sampled stacks as a flame graph, with callers above what they call.

function flameView(callTree) {
  const rowHeight = 18;
  const root = {name: 'all', samples: 0, children: [], parent: null, depth: 0};
  const nodes = new Map([[0, root]]);
  let deepest = 0;
  for (const [id, parentId, name, samples] of callTree.rows) {
    const parent = nodes.get(parentId);
    const node = {name: name || 'thread', samples, children: [], parent, depth: parent.depth + 1};
    nodes.set(id, node);
    parent.children.push(node);
    if (parent === root) root.samples += samples;
    deepest = Math.max(deepest, node.depth);
  }
  for (const node of nodes.values()) node.children.sort((one, other) => other.samples - one.samples);

  const canvas = element('canvas', {className: 'flame', ariaLabel: 'Flame graph', role: 'img'});
  let focus = root;
  let boxes = [];
  const draw = () => {
    const context = beginDrawing(canvas, (deepest + 1) * rowHeight);
    boxes = [];
    const paint = (node, left, width) => {
      const top = node.depth * rowHeight;
      boxes.push({node, left, width});
      context.fillStyle = node.depth < 2 ? '#c9cfd8' : `hsl(${12 + hashOf(node.name) % 38} 85% 68%)`;
      context.fillRect(left, top, Math.max(width - 1, 0.5), rowHeight - 1);
      context.fillStyle = '#10151d';
      drawFittedText(context, node.name, left + 4, top + rowHeight / 2, width - 8);
    };
    const descend = (node, left, width) => {
      paint(node, left, width);
      for (const child of node.children) {
        const part = width * child.samples / node.samples;
        if (part >= 0.5) descend(child, left, part);
        left += part;
      }
    };
    for (let above = focus.parent; above; above = above.parent) paint(above, 0, canvas.clientWidth);
    descend(focus, 0, canvas.clientWidth);
  };
  const find = ({offsetX, offsetY}) => boxes.find(({node, left, width}) =>
    node.depth === Math.floor(offsetY / rowHeight) && offsetX >= left && offsetX < left + width)?.node;
  canvas.onpointermove = event => {
    const node = find(event);
    showTooltip(event, node && `${node.name}\n${formatValue(node.samples, 'count')} samples, ` +
        formatValue(node.samples / root.samples, 'share'));
  };
  canvas.onpointerleave = event => showTooltip(event, '');
  canvas.onclick = event => {
    focus = find(event) ?? root;
    draw();
  };
  const holder = element('div', {}, canvas);
  let drawnWidth = 0;
  new ResizeObserver(() => {
    if (drawnWidth !== (drawnWidth = holder.clientWidth)) requestAnimationFrame(draw);
  }).observe(holder);
  return [holder, element('p', {className: 'hint'}, 'Width is time on a CPU. A click zooms in.')];
}
