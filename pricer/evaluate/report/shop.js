// The shop's page: its charts, and its table of products. Users' text is only ever set as text.
"use strict";

const shop = JSON.parse(document.getElementById("data").textContent);
const COLUMNS = ["Product", "Category", "Price", "List price", "Units", "Revenue", "Margin", "Extra margin"];
const [NAME, CATEGORY, PRICE, LIST_PRICE, UNITS, REVENUE, MARGIN, EXTRA, VARIANTS, BADGE] = Array(10).keys();
const [BLUE, ORANGE, GREEN, GREY] = ["#0072b2", "#d55e00", "#009e73", "#6b7480"];
const PAGE = 50, MINUTE = 60_000, DAY = 1440 * MINUTE;

function element(tag, attributes = {}, ...children) {
  const isDrawn = ["svg", "path", "text", "circle", "title"].includes(tag);
  const made = document.createElementNS(`http://www.w3.org/${isDrawn ? "2000/svg" : "1999/xhtml"}`, tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

const formatter = (options) => new Intl.NumberFormat("en", options).format;
const money = formatter({ minimumFractionDigits: shop.decimals, maximumFractionDigits: shop.decimals });
const whole = formatter({ maximumFractionDigits: 0 });
const signed = formatter({ maximumFractionDigits: 0, signDisplay: "exceptZero" });
const short = formatter({ notation: "compact", maximumSignificantDigits: 4 });
const percent = formatter({ style: "percent" });
const date = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short", timeZone: "UTC" }).format;
const FORMATS = [String, String, money, money, whole, whole, whole, signed];

function roundTicks(low, high, count) {
  const rough = (high - low) / count, unit = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].find((each) => each * unit >= rough) * unit, first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, n) => (first + n) * step);
}

function range(values, padding) {
  const low = values.reduce((a, b) => Math.min(a, b)), high = values.reduce((a, b) => Math.max(a, b));
  const room = (high - low) * padding || (high > low ? 0 : Math.abs(high) / 20 || 1);
  return [low < 0 ? low - room : Math.max(low - room, 0), high + room];
}

// Each of the series has `points` of [x, y], a `colour`, and may have a `label` and be a `band` or `dots`.
function chart(title, caption, series, { xFormat, yFormat }) {
  const holder = element("div"), points = series.flatMap((each) => each.points);
  const [left, right] = range(points.map(([x]) => x), 0), [bottom, top] = range(points.map(([, y]) => y), 0.08);
  const draw = (width, height = 220) => {
    const x = (value) => 54 + ((value - left) / (right - left)) * (width - 80);
    const y = (value) => height - 26 - ((value - bottom) / (top - bottom)) * (height - 36);
    const line = (along) => "M" + along.map(([a, b]) => `${x(a).toFixed(1)},${y(b).toFixed(1)}`).join("L");
    const svg = element("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": title });
    for (const tick of roundTicks(bottom, top, 5)) {
      svg.append(element("path", { d: line([[left, tick], [right, tick]]), stroke: "#e6eaee" }));
      svg.append(element("text", { x: 48, y: y(tick) + 4, "text-anchor": "end" }, yFormat(tick)));
    }
    const unit = xFormat === date ? DAY : 1;
    for (const tick of roundTicks(left / unit, right / unit, Math.max(width / 90, 2))) {
      if (unit === DAY && tick % 1) continue;
      svg.append(element("text", { x: x(tick * unit), y: height - 6, "text-anchor": "middle" }, xFormat(tick * unit)));
    }
    for (const { points, colour, band, dots, dashed } of series) {
      if (dots || points.length === 1) {
        svg.append(...points.map(([a, b]) => element("circle", { cx: x(a), cy: y(b), r: dots || 3, fill: colour })));
      } else if (points.length) {
        const stroke = { fill: "none", stroke: colour, "stroke-width": 2, "stroke-dasharray": dashed ? "5 4" : "none" };
        svg.append(element("path", { d: line(points), ...(band ? { fill: colour, opacity: 0.15 } : stroke) }));
      }
    }
    holder.replaceChildren(svg);
  };
  new ResizeObserver(() => requestAnimationFrame(() => holder.clientWidth && draw(holder.clientWidth))).observe(holder);
  const legend = series.filter((each) => each.label && each.points.length).map(({ label, colour, dots, dashed }) =>
    element("span", {}, element("b", { style: `color: ${colour}` }, dots ? "● " : dashed ? "╍ " : "━ "), label));
  return element("figure", {}, element("h3", {}, title), element("p", { class: "legend" }, ...legend), holder,
    element("figcaption", {}, caption));
}

function showTimeline(slot) {
  if (!shop.days.length) return slot.append(element("p", {}, "Nothing has sold in this period."));
  const span = shop.days.length > 28 ? 7 : 1;
  const averaged = (amounts) => shop.days.slice(span - 1).map((day, n) =>
    [day, amounts.slice(n, n + span).reduce((a, b) => a + b) / span]);
  const total = (amounts) => whole(amounts.reduce((a, b) => a + b));
  const charts = ["Revenue", "Margin"].map((name, row) => chart(
    `${name} a day, ${shop.currency}` + (span > 1 ? " (7-day average)" : ""),
    `In all, ${total(shop.earned[row])} against ${total(shop.best[row])}.`,
    [
      { label: "Earned", points: averaged(shop.earned[row]), colour: BLUE },
      { label: "At the best fixed prices", points: averaged(shop.best[row]), colour: ORANGE, dashed: true },
    ],
    { xFormat: date, yFormat: short },
  ));
  slot.append(element("div", { class: "pair" }, ...charts), element("p", { class: "note" },
    "The dashed line is an estimate of what you would have earned had each product been at today's best price " +
    "from the start. The gap is the cost of learning. Best means most margin, which need not be most revenue."));
}

function historyChart(row, [ago, prices, reasons], quotes) {
  const time = (minutes) => shop.now - minutes * MINUTE, major = (minor) => minor / 10 ** shop.decimals;
  const spells = prices.map((price, n) => ({
    why: shop.reasons[reasons[n]],
    points: price ? [ago[n], ago[n + 1] ?? 0].map((minutes) => [time(minutes), major(price)]) : [],
  }));
  const quoted = quotes[1].map((price, n) => [time(quotes[0][n]), major(price)]);
  const shelf = spells.flatMap((spell) => spell.points), times = [...shelf, ...quoted].map(([at]) => at);
  if (!times.length) return element("p", {}, "It has had no price yet.");
  const start = Math.min(range(times, 0)[0], shop.now - DAY), promoted = spells.filter((s) => s.why === "Promotion");
  const listed = row[LIST_PRICE] ? [start, shop.now].map((at) => [at, row[LIST_PRICE]]) : [];
  return chart("Price history", "Up to the last 90 days.", [
    { label: "List price", points: listed, colour: GREY, dashed: true },
    { label: "Price", points: shelf, colour: BLUE },
    ...promoted.map(({ points }, n) => ({ label: n ? "" : "Promotion", points, colour: ORANGE })),
    { label: "Shown to some buyers", points: quoted, colour: GREEN, dots: 2 },
  ], { xFormat: date, yFormat: short });
}

function demandChart(row, best, curve) {
  if (!curve) return element("p", {}, "There is no demand curve to show yet.");
  const [likely, low, high] = curve.demand.map((values) => values.map((value, n) => [curve.prices[n], value]));
  const at = (price) => likely.filter(([each]) => each === price);
  const usual = row[LIST_PRICE] ? "list" : "best";
  return chart("Demand: how sales change with the price", `100% is what sells at the ${usual} price. The band is the 95% range.`, [
    { points: [...low, ...high.reverse()], colour: BLUE, band: true },
    { points: likely, colour: BLUE },
    { label: "Best price", points: at(best), colour: ORANGE, dots: 7 },
    { label: "Today's price", points: at(row[PRICE]), colour: "#1c2430", dots: 4 },
  ], { xFormat: short, yFormat: percent });
}

let details;

async function openProduct(place) {
  const packed = () => new Blob([Uint8Array.from(atob(shop.details), (each) => each.charCodeAt(0))]);
  details ??= new Response(packed().stream().pipeThrough(new DecompressionStream("gzip"))).json();
  const row = shop.products[place], [words, lowest, best, shelf, quotes, curve] = (await details)[place];
  const isPromoted = shop.reasons[shelf[2].at(-1)] === "Promotion";
  const lowestName = isPromoted ? "Lowest in the 30 days before" : "Lowest in 30 days";
  const facts = [PRICE, LIST_PRICE, UNITS, REVENUE, MARGIN, EXTRA].filter((column) => row[column] !== null)
    .map((column) => [COLUMNS[column], FORMATS[column](row[column])]).concat([[lowestName, money(lowest)]]);
  const close = element("button", {}, "Close");
  const dialog = element("dialog", { "aria-label": row[NAME] },
    element("header", {}, element("h2", {}, row[NAME]), close),
    element("p", { class: "decision" }, words),
    element("dl", {}, ...facts.map(([name, value]) => element("div", {}, element("dt", {}, name), element("dd", {}, value)))),
    element("div", { class: "pair" }, historyChart(row, shelf, quotes), demandChart(row, best, curve)));
  close.onclick = () => dialog.close();
  dialog.onclose = () => dialog.remove();
  document.body.append(dialog);
  dialog.showModal();
}

function showProducts(slot) {
  const hasGains = shop.products.some((row) => row[EXTRA]);
  let sortedBy = hasGains ? EXTRA : MARGIN, direction = -1, shown = PAGE;
  const search = element("input", { type: "search", placeholder: "Search products and categories", "aria-label": "Search" });
  const count = element("span", { class: "note", role: "status" }), more = element("button", {}, "Show more");
  const body = element("tbody"), byText = new Intl.Collator("en", { numeric: true }).compare;
  const texts = shop.products.map((row) => `${row[NAME]} ${row[CATEGORY] ?? ""} ${row[VARIANTS]} ${row[BADGE]}`.toLowerCase());
  const kind = (column) => (column <= CATEGORY ? "text " : "") + ([NAME, PRICE, MARGIN, EXTRA].includes(column) ? "" : "wide");
  const headings = COLUMNS.map((name, column) => {
    const heading = element("th", { class: kind(column) }, element("button", {}, name));
    heading.onclick = () => {
      direction = column === sortedBy ? -direction : column <= CATEGORY ? 1 : -1;
      sortedBy = column;
      refresh();
    };
    return heading;
  });

  function compare(...places) {
    const [a, b] = places.map((place) => shop.products[place][sortedBy]);
    if (a === null || b === null) return (a === null) - (b === null);
    return direction * (sortedBy <= CATEGORY ? byText(a, b) : a - b);
  }

  function productRow(place) {
    const cells = COLUMNS.map((_, column) => {
      const value = shop.products[place][column], text = value === null ? "–" : FORMATS[column](value);
      return element("td", { class: kind(column) }, column === NAME ? element("button", {}, text) : text);
    });
    cells[NAME].append(" ", element("small", {}, shop.products[place][BADGE]));
    const row = element("tr", {}, ...cells);
    row.onclick = () => openProduct(place);
    return row;
  }

  function refresh() {
    const wanted = search.value.toLowerCase().trim(), words = wanted.split(/\s+/);
    const having = (parts) => [...texts.keys()].filter((place) => parts.every((part) => texts[place].includes(part)));
    const asTyped = having([wanted]), found = (asTyped.length ? asTyped : having(words)).sort(compare);
    const exact = found.findIndex((place) => shop.products[place][NAME].toLowerCase() === wanted);
    if (exact > 0) found.unshift(...found.splice(exact, 1));
    body.replaceChildren(...found.slice(0, shown).map(productRow));
    headings.forEach((heading, column) =>
      heading.setAttribute("aria-sort", column !== sortedBy ? "none" : direction > 0 ? "ascending" : "descending"));
    count.textContent = found.length
      ? `${whole(Math.min(shown, found.length))} of ${whole(found.length)}. Choose one to see why it has its price.`
      : "No product matches.";
    more.hidden = found.length <= shown;
  }

  search.oninput = () => { shown = PAGE; refresh(); };
  more.onclick = () => { shown *= 4; refresh(); };
  const table = element("table", { class: "products" }, element("thead", {}, element("tr", {}, ...headings)), body);
  slot.append(element("p", {}, search, " ", count), element("div", { class: "scrolls" }, table), more);
  refresh();
}

showTimeline(document.getElementById("timeline"));
showProducts(document.getElementById("products"));
