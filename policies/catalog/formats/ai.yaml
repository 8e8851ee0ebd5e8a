# yaml-language-server: $schema=../../../schemas/formats.schema.json
# Model APIs and the tools round them.
openai-key:
  shape:
    - "sk-(proj|svcacct|admin|None)-{url:20,120,250}"
    - "sk-{alnum:20,48,128}"
  hosts: [api.openai.com, "*.api.openai.com", chatgpt.com]  # where Codex asks which models there are
  fixed: [T3BlbkFJ]
  variables: [OPENAI_API_KEY]
anthropic-key:
  shape:
    - "sk-ant-<lower:3,5,8>-{url:20,95,200}"
    - "sk-ant-{url:32,95,200}"
  hosts: [api.anthropic.com]
  variables: [ANTHROPIC_API_KEY]
openrouter-key:
  shape: "sk-or-v1-{hex:56,64,80}"
  hosts: [openrouter.ai]
deepseek-key:
  shape: "sk-{hex:32}"
  hosts: [api.deepseek.com, dashscope.aliyuncs.com, dashscope-intl.aliyuncs.com]
huggingface-token:
  shape:
    - "hf_{alnum:30,34,48}"
    - "api_org_{alnum:30,34,48}"
  hosts: [huggingface.co, "{router,api-inference,datasets-server}.huggingface.co", api.endpoints.huggingface.cloud]
  tenants: ["*.huggingface.co", "*.huggingface.cloud"]
  variables: [HF_TOKEN, HUGGING_FACE_HUB_TOKEN]
groq-key:
  shape: "gsk_{alnum:44,52,64}"
  hosts: [api.groq.com]
  fixed: [WGdyb3FY]
xai-key:
  shape: "xai-{alnum:64,80,100}"
  hosts: [api.x.ai, "*.api.x.ai"]
perplexity-key:
  shape: "pplx-{alnum:40,48,64}"
  hosts: [api.perplexity.ai]
replicate-token:
  shape: "r8_{alnum:34,37,48}"
  hosts: [api.replicate.com]
cerebras-key:
  shape: "csk-{lower:40,48,64}"
  hosts: [api.cerebras.ai]
fireworks-key:
  shape: "fw_{alnum:22,24,32}"
  hosts: [api.fireworks.ai]
together-key:
  shape: "tgp_v1_{url:40,43,64}"
  hosts: [api.together.xyz, api.together.ai]
  variables: [TOGETHER_API_KEY]
nvidia-key:
  shape: "nvapi-{url:56,64,90}"
  hosts: ["*.api.nvidia.com"]
anyscale-key:
  shape: "esecret_{lower:20,26,64}"
  hosts: [console.anyscale.com, api.endpoints.anyscale.com]
runpod-key:
  shape: "rpa_{alnum:40,46,64}"
  hosts: ["{api,rest}.runpod.io", api.runpod.ai]
elevenlabs-key:
  shape: "sk_{hex:48}"
  hosts: [api.elevenlabs.io]
  variables: [ELEVENLABS_API_KEY]
pinecone-key:
  shape: "pcsk_{word:56,70,100}"
  hosts: [api.pinecone.io]
  tenants: ["*.pinecone.io"]
  variables: [PINECONE_API_KEY]
langsmith-key:
  shape: "lsv2_(pt|sk)_{hex:32}_{hex:10}"
  hosts: [api.smith.langchain.com, eu.api.smith.langchain.com]
langfuse-key:
  shape: "sk-lf-{uuid:36}"
  hosts: [cloud.langfuse.com, "{us,hipaa}.cloud.langfuse.com"]
llamacloud-key:
  shape: "llx-{alnum:44,48,56}"
  hosts: [api.cloud.llamaindex.ai]
tavily-key:
  shape: "tvly-(|dev-|prod-){alnum:28,32,64}"
  hosts: [api.tavily.com, mcp.tavily.com]
firecrawl-key:
  shape: "fc-{hex:32}"
  hosts: [api.firecrawl.dev]
jina-key:
  shape: "jina_{url:56,60,70}"
  hosts: ["{api,r,s,g,deepsearch,mcp}.jina.ai"]
apify-token:
  shape: "apify_api_{alnum:32,36,48}"
  hosts: [api.apify.com]
e2b-key:
  shape: "e2b_{hex:40}"
  hosts: [api.e2b.dev, api.e2b.app]
wandb-key:
  shape: "wandb_v1_{word:60,77,100}"
  hosts: [api.wandb.ai]
  variables: [WANDB_API_KEY]
brave-search-key:
  shape: "BSA{url:27,28,30}"
  hosts: [api.search.brave.com]
  variables: [BRAVE_API_KEY]
mistral-key:
  hosts: [api.mistral.ai, codestral.mistral.ai]
  variables: [MISTRAL_API_KEY]
cohere-key:
  hosts: [api.cohere.com, api.cohere.ai]
  variables: [COHERE_API_KEY, CO_API_KEY]
