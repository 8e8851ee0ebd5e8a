// Take the steps in a plan with a TypeScript SDK, and print the answers as JSON. `mode` picks the 2.x client.
const plan = JSON.parse(process.argv[2]);
const [{ Client }, { StdioClientTransport }] = (
  plan.mode ? ["client", "client/stdio"] : ["sdk/client/index.js", "sdk/client/stdio.js"]
).map((name) => require(`@modelcontextprotocol/${name}`));

const actions = {
  list_tools: (client) => client.listTools(),
  list_prompts: (client) => client.listPrompts(),
  list_resources: (client) => client.listResources(),
  list_resource_templates: (client) => client.listResourceTemplates(),
  call_tool: (client, name, args) => client.callTool({ name, arguments: args }),
  get_prompt: (client, name, args) => client.getPrompt({ name, arguments: args }),
  read_resource: (client, uri) => client.readResource({ uri }),
};

async function answers([command, ...args]) {
  const capabilities = plan.interactive ? { sampling: {}, elicitation: {}, roots: { listChanged: true } } : {};
  const client = new Client({ name: "test", version: "1" }, { capabilities, versionNegotiation: { mode: plan.mode } });
  client.fallbackRequestHandler = async ({ method }) =>
    ({
      "sampling/createMessage": { role: "assistant", model: "test", content: { type: "text", text: "Sampled." } },
      "elicitation/create": { action: "decline" },
      "roots/list": { roots: [{ uri: plan.root }] },
    })[method];
  await client.connect(new StdioClientTransport({ command, args, env: process.env }));
  const found = [];
  for (const [action, ...rest] of plan.steps) {
    found.push(await actions[action](client, ...rest).catch((error) => ({ raised: error.message })));
  }
  await client.close();
  return found;
}

(async () => {
  const all = [];
  for (const argv of plan.commands) all.push(await answers(argv));
  console.log(JSON.stringify(all));
})();
