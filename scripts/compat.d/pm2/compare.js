// Runs each command line on PM2 and on gpm, in a fresh copy of project/, and compares what it leaves behind.
//
//   node compare.js FOLDER_WITH_PM2 FOLDER_WITH_LINKS_TO_GPM MANUAL
const { execFile } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');

const [ofPM2, ofGpm, manualFile] = process.argv.slice(2);
const PROJECT = path.join(__dirname, 'project');
const SETTLE_MS = 15_000;

/** @typedef {{line: string, differs?: string}} Case */

/** A line may be followed by "  differs: " and words from the manual's list of differences. @returns {Case[]} */
function readCases() {
  const text = fs.readFileSync(path.join(__dirname, 'lines.txt'), 'utf8');
  return [...text.matchAll(/^([^#\s].*)(?:\n {2}differs: (.*))?/gm)].map(([, line, differs]) => ({ line, differs }));
}

/** @param {string} folder @returns {string[]} */
const filesIn = (folder) => fs.readdirSync(folder, { recursive: true }).map(String)
  .filter((name) => fs.statSync(path.join(folder, name), { throwIfNoEntry: false })?.isFile());

class Trial {
  /** @param {string} bin */
  constructor(bin) {
    this.root = fs.mkdtempSync(path.resolve('t'));
    this.project = path.join(this.root, 'project');
    fs.cpSync(PROJECT, this.project, { recursive: true });
    for (const folder of ['seen', '.pm2']) fs.mkdirSync(path.join(this.root, folder));
    fs.writeFileSync(path.join(this.root, '.pm2/touch'), ''); // Without it, PM2 asks for its latest version.
    this.env = {
      PATH: `${bin}:${process.env.PATH}`, HOME: this.root, SEEN: path.join(this.root, 'seen'), T_SHELL: 'shell',
      PM2_DISCRETE_MODE: 'true', PM2_DISABLE_VERSION_CHECK: 'true', npm_config_update_notifier: 'false',
    };
  }

  /** @param {string} line @returns {Promise<{failed: boolean, stdout: string, stderr: string}>} */
  run(line) {
    return new Promise((resolve) => {
      const options = { cwd: this.project, env: this.env, timeout: 90_000 };
      execFile('bash', ['-c', line], options, (error, stdout, stderr) => resolve({ failed: !!error, stdout, stderr }));
    });
  }

  /** Each of the project's programs says how it was started. @returns {string[]} */
  processes() {
    const lives = (/** @type {string} */ pid) => fs.existsSync(`/proc/${pid}/cwd`);
    return fs.readdirSync(this.env.SEEN).filter(lives)
      .map((pid) => fs.readFileSync(path.join(this.env.SEEN, pid), 'utf8')).sort();
  }

  /** PM2 returns before its apps run. @returns {Promise<string[]>} */
  async settledList() {
    for (const deadline = Date.now() + SETTLE_MS; ; await sleep(200)) {
      /** @type {{name: string, pm2_env: Record<string, string>}[]} */
      const list = JSON.parse((await this.run('pm2 jlist')).stdout.match(/^\[.*\]$/m)?.[0] ?? '[]');
      const busy = list.filter(({ pm2_env: { status } }) => status !== 'stopped' && status !== 'errored');
      if (busy.length === this.processes().length || Date.now() > deadline) {
        return list.map(({ name, pm2_env: env }) => `${env.namespace}/${name} ${env.status} ${env.exec_mode}`).sort();
      }
    }
  }

  /** Times, pids and sizes vary, so each long number is left out. @returns {string[]} */
  files() {
    const given = filesIn(PROJECT);
    return filesIn(this.project).filter((name) => !given.includes(name)).sort().map((name) => {
      const text = fs.readFileSync(path.join(this.project, name), 'utf8').replaceAll(this.root, '');
      return `${name}: ${JSON.stringify(text.replace(/\d{2,}/g, 'N').split('\n').sort())}`;
    });
  }

  /** @param {string} line @returns {Promise<{facts: string[], said: string}>} */
  async observe(line) {
    try {
      const { failed, stderr } = await this.run(line);
      const list = await this.settledList();
      const facts = [failed ? 'it fails' : 'it succeeds', ...list, ...this.processes(), ...this.files()];
      return { facts: facts.map((fact) => fact.replaceAll(this.root, '')), said: stderr };
    } finally {
      await this.run('pm2 kill');
      fs.rmSync(this.root, { recursive: true });
    }
  }
}

/** @param {Case} each @param {string} manual @returns {Promise<string>} a fault, or nothing */
async function judge({ line, differs }, manual) {
  const [theirs, ours] = await Promise.all([ofPM2, ofGpm].map((bin) => new Trial(bin).observe(line)));
  const same = theirs.facts.join() === ours.facts.join();
  if (differs) return same ? 'it no longer differs' : manual.includes(differs) ? '' : `the manual lacks "${differs}"`;
  if (same) return '';
  const only = (/** @type {string} */ who, /** @type {string[]} */ own, /** @type {string[]} */ other) =>
    own.filter((fact) => own.length !== other.length || !other.includes(fact)).map((fact) => `${who}: ${fact}`);
  return [...only('PM2', theirs.facts, ours.facts), ...only('gpm', ours.facts, theirs.facts), ours.said].join('\n    ');
}

async function main() {
  const manual = fs.readFileSync(manualFile, 'utf8');
  const cases = readCases().filter(({ line }) => new RegExp(process.env.COMPAT_ONLY ?? '').test(line));
  let faults = 0;
  for (const each of cases) {
    const fault = await judge(each, manual);
    if (fault) console.log(`${each.line}\n    ${fault}`);
    faults += Number(!!fault);
  }
  const listed = cases.filter(({ differs }) => differs).length;
  console.log(`pm2-commands       ${cases.length} lines, ${listed} with a listed difference, ${faults} wrong`);
  process.exitCode = Number(faults > 0);
}

main();
