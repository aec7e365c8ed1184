// Reads a timeline with the trace engine of Chrome's developer tools, and prints each track's events with their depth.
// Usage: node read_timeline.mjs ENGINE_FOLDER TIMELINE
import fs from 'node:fs';

const [engine, path] = process.argv.slice(2);
const {analyzeEvents} = await import(`${engine}/analyze-trace.mjs`);
const {parsedTrace: {data}} = await analyzeEvents(JSON.parse(fs.readFileSync(path, 'utf8')).traceEvents);
const tracks = {};
for (const {threads} of data.Renderer.processes.values()) {
  for (const {name, entries} of threads.values())
    tracks[name] = entries.map(event => [event.name, event.dur, data.Renderer.entryToNode.get(event).depth]);
}
console.log(JSON.stringify(tracks));
