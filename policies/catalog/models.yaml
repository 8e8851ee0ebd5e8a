# Where models are, so that the gateway keeps secrets out of a chat instead of refusing it.

# Under the sensor alone, an agent is not killed for sending these the credentials that lie on the machine.
providers:
  [api.anthropic.com, api.openai.com, chatgpt.com, generativelanguage.googleapis.com, cloudcode-pa.googleapis.com,
   aiplatform.googleapis.com]
# Their regions, and the clouds that resell them. These are regular expressions, since a glob would take in buckets.
resellers:
  - '[a-z]+\.api\.openai\.com'
  - '[a-z0-9-]+-(?:aiplatform|cloudcode-pa)\.googleapis\.com'
  - 'aiplatform\.[a-z0-9-]+\.rep\.googleapis\.com'
  - '(?:vpce-[a-z0-9-]+\.)?bedrock-runtime(?:-fips)?\.[a-z]{2,4}(?:-[a-z]+)+-\d\.(?:vpce\.)?amazonaws\.com'
  - '(?:bedrock-runtime|bedrock-mantle|aws-external-anthropic)\.[a-z]{2,4}(?:-[a-z]+)+-\d\.api\.aws'
  - '[a-z0-9-]+\.(?:openai|cognitiveservices|services\.ai)\.azure\.(?:com|us)'
  - '[a-z0-9.-]+\.(?:models\.ai\.azure|api\.cognitive\.microsoft)\.com'

# The addresses that ask a model. Any other is judged as it would be at any host.
chat_paths: >-
  /(?:messages(?:/count_tokens)?|complete|completions|responses(?:/compact|/input_tokens)?|embeddings|moderations|realtime|trace_summarize|api/(?:chat|generate|embed)|model/.+/(?:invoke|invoke-with-response-stream|converse|converse-stream|count-tokens))/?\Z|(?::|%3A)(?:(?:streamG|g)enerateContent|countTokens|computeTokens|embedContent|batchEmbedContents|predict|(?:streamR|r)awPredict)\Z
# A host under `model_hosts` may have an API of its own. There any address counts, but for logins and these.
storage_paths: '/(?:files|uploads?|batches|vector_stores|fine_tuning|cachedContents)(?:[/:]|\Z)|:batch[GP]'

# The headers that say whose account a request is for. So does Google's `key=`.
account_headers: [authorization, x-api-key, api-key, x-goog-api-key]

# Variables that give a client another address for its model, each with the keys that go there: by the
# names of their variables, or of their files in logins.yaml.
variables:
  ANTHROPIC_BASE_URL: &anthropic ["ANTHROPIC_*", CLAUDE_CODE_OAUTH_TOKEN, "*LLM*", claude-code]
  ANTHROPIC_API_BASE: *anthropic
  ANTHROPIC_API_URL: *anthropic
  ANTHROPIC_BEDROCK_BASE_URL: &bedrock [AWS_BEARER_TOKEN_BEDROCK, AWS_SECRET_ACCESS_KEY, AWS_SESSION_TOKEN, ANTHROPIC_AUTH_TOKEN]
  AWS_ENDPOINT_URL_BEDROCK_RUNTIME: *bedrock
  ANTHROPIC_*_BASE_URL: ["ANTHROPIC_*"]
  OPENAI_BASE_URL: &openai [OPENAI_API_KEY, CODEX_API_KEY, "*LLM*", codex]
  OPENAI_API_BASE: *openai
  CHATGPT_BASE_URL: [codex]
  CODEX_OSS_BASE_URL: []
  AZURE_OPENAI_ENDPOINT: ["AZURE_OPENAI_*"]
  GOOGLE_*_BASE_URL: &google [GEMINI_API_KEY, GOOGLE_API_KEY]
  GEMINI_BASE_URL: *google
  CODE_ASSIST_ENDPOINT: []
  OLLAMA_HOST: []
# Where the clients send these variables when no address is given, whatever their values look like.
usual_hosts:
  ANTHROPIC_AUTH_TOKEN: [api.anthropic.com]
  CLAUDE_CODE_OAUTH_TOKEN: [api.anthropic.com]
  CODEX_API_KEY: [api.openai.com, chatgpt.com]
  GEMINI_API_KEY: &google_hosts [generativelanguage.googleapis.com, aiplatform.googleapis.com, "*-aiplatform.googleapis.com"]
  GOOGLE_API_KEY: *google_hosts
# Variables that give only the first label of the address.
resources:
  ANTHROPIC_FOUNDRY_RESOURCE: {host: "{}.services.ai.azure.com", keys: [ANTHROPIC_FOUNDRY_API_KEY]}
# The keys that go to a host under `model_hosts`.
any_keys: ["ANTHROPIC_*", "*OPENAI_*", CODEX_API_KEY, "GEMINI_*", "*LLM*", "*MODEL*"]

# The clients' settings, which may set those variables or a `base_url`: the user's, and a project's.
user_settings:
  [~/.claude/settings.json, $CLAUDE_CONFIG_DIR/settings.json, /etc/claude-code/managed-settings.json, ~/.codex/config.toml,
   $CODEX_HOME/config.toml, /etc/codex/config.toml, ~/.gemini/.env, $GEMINI_CLI_HOME/.gemini/.env]
project_settings: [.claude/settings.json, .claude/settings.local.json, .codex/config.toml, .gemini/.env, .env]

# Options that name a model's address by themselves.
options:
  --oss: ["http://localhost:11434", "http://localhost:1234"]
