// How many labels are wrong, by the spot check so far. This repeats review/spot_check/estimator.py,
// which explains each step, and a test holds the two together.

const [Z, CONTINUITY, NO_VERDICT] = [1.96, 0.25, "1"];
const WRONG = data.spotCheck.several ? "rows have a wrong answer" : "labels are wrong";
const spotItems = data.topics.spot?.items ?? [];
const spotKeys = new Map(spotItems.map(({ keys: [[, key]] }) => [subjectOf(key), key]));
const lastNumber = (key) => key.slice(key.lastIndexOf("-") + 1);

/** The keys to download. Once the check has begun, its rows count wherever they were decided. */
function keysToSave(entries) {
  const begun = entries.some((entry) => drawOf(entry.key).turn);
  return entries.map((entry) => {
    const drawn = (begun && spotKeys.get(subjectOf(entry.key))) || entry.key;
    return entry.key.replace(/[^-]+$/, isVerdict(entry) ? lastNumber(drawn) : NO_VERDICT);
  });
}

const drawOf = cached((key) => {
  let number = BigInt(`0x${lastNumber(key)}`);
  const fields = data.spotCheck.bits.map(([name, bits]) => {
    const value = Number(BigInt.asUintN(bits, number));
    number >>= BigInt(bits);
    return [name, value];
  });
  return Object.fromEntries(fields);
});

/** The check's rows up to the first without a decision. */
function spotSample() {
  const gap = spotItems.findIndex((item) => !decisions.of(item));
  return spotItems.slice(0, gap < 0 ? undefined : gap).map((item) => drawOf(item.keys[0][1]));
}

/** The counts of Audit.estimate_errors, and those `leftInFlags`; or null if it is too early. */
function estimateErrors() {
  const sample = spotSample();
  if (!sample.length || sample.length < Math.min(data.spotCheck.fewest, data.topics.spot.total)) {
    return null;
  }
  const strata = [...Map.groupBy(sample, (draw) => draw.stratum)];
  const decided = new Map(strata.map(([stratum]) => [stratum, new Map()]));
  for (const entry of decisions.all().filter(isVerdict)) {
    const { ranking, stratum, place } = drawOf(entry.key);
    const own = ranking === sample[0].ranking && decided.get(stratum);
    if (own) own.set(place, own.get(place) || wasWrong(entry));
  }
  const tallies = strata.map(([stratum, drawn]) => tally(drawn, decided.get(stratum)));
  const total = (name, of = tallies) => sum(of.map((each) => each[name]));
  const flagged = tallies.filter((each) => each.flagged);
  const [found, remaining] = [total("known") + sample[0].found_before, total("remaining")];
  const [below, above] = margins(tallies.filter((each) => each.undecided));
  return {
    checked: sample.length,
    found,
    remaining,
    low: Math.max(Math.floor(remaining - below), 0),
    high: Math.min(Math.ceil(remaining + above), total("undecided")),
    inFlags: Math.round(total("known", flagged) + total("remaining", flagged)),
    leftInFlags: total("remaining", flagged),
    undecidedFlags: total("undecided", flagged),
  };
}

function tally(sample, decided) {
  const { size: whole, flagged } = sample[0];
  let head = 0;
  while (decided.has(head)) head += 1;
  if (head < whole && sample.filter((draw) => draw.place >= head).length < 2) head = 0;
  const outcomes = sample.filter((draw) => draw.place >= head).map(({ place }) => decided.get(place));
  const found = [...decided].filter(([place, wrong]) => wrong && place >= head).length;
  const [size, sampled, undecided] = [whole - head, outcomes.length, whole - decided.size];
  const expected = (size * sum(outcomes)) / Math.max(sampled, 1);
  const remaining = Math.min(Math.max(expected - found, 0), undecided);
  const [known, rate] = [sum([...decided.values()]), sum(outcomes) / sampled];
  return { flagged, size, sampled, rate, undecided, known, remaining };
}

function margins(tallies) {
  const unsampled = ({ size, sampled }) => (size - sampled) / sampled;
  const scale = (each) => Math.min(each.size * unsampled(each), each.undecided ** 2);
  const reach = (shareOf) => {
    const rows = sum(tallies.map((each) => each.size * shareOf(each)));
    const weighed = (f) => Z ** 2 * sum(tallies.map((each) => scale(each) * f(shareOf(each))));
    const a = rows ** 2 + weighed((share) => share ** 2);
    const b = weighed((share) => share * (2 * share - 1));
    const c = weighed((share) => share * (1 - share));
    return rows && (rows * (b + Math.sqrt(b ** 2 + 4 * a * c))) / (2 * a);
  };
  const correction = CONTINUITY * Math.max(0, ...tallies.filter((each) => each.rate).map(unsampled));
  return [reach((each) => each.rate) + correction, reach((each) => 1 - each.rate)];
}

/** The share of the labels that are wrong, with so many `remaining`. */
function wrongShare({ found, high }, remaining) {
  return (found + remaining) / Math.max(data.spotCheck.labelled, found + high);
}

function estimateText(estimate) {
  const { checked, found, remaining, low, high, inFlags } = estimate;
  const [share, from, to] = [remaining, low, high].map((n) => percent(wrongShare(estimate, n)));
  return (
    `By a spot check of ${plural(checked, "row")}, ${share} of the ${WRONG} ` +
    `(95%: ${from} to ${to}): about ${commas(found + Math.round(remaining))}, ` +
    `with ${commas(inFlags)} among the flags.`
  );
}

function remainingText({ found, remaining, low, high }) {
  const range = `${commas(low)} to ${commas(high)}`;
  return `Review has found ${commas(found)}, and about ${commas(Math.round(remaining))} remain (${range}).`;
}
