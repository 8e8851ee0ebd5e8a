# yaml-language-server: $schema=../../../schemas/formats.schema.json
# Clouds, hosting and infrastructure.
aws-access-key:
  shape:
    - "(AKIA|ASIA|ABIA|ACCA){upper:16,16,20}"
    - "A3T{upper:17}"
  hosts: &aws ["{[!s]*,s[!3]*}.{us,eu,ap,sa,ca,me,af,il,mx}-*.amazonaws.com", "api.*.{us,eu,ap,sa,ca,me,af,il,mx}-*.amazonaws.com", "{sts,iam,route53,cloudfront}.amazonaws.com"]
  tenants: ["*.amazonaws.com"]
aws-secret-key:
  hosts: *aws
  tenants: ["*.amazonaws.com"]
  variables: [AWS_SECRET_ACCESS_KEY, AWS_SECRET_KEY, SECRETACCESSKEY]
aws-session-token:
  shape: "(IQoJb3JpZ2luX2Vj|FwoGZXIvYXdzE|FQoGZXIvYXdzE)<base64:60>{base64:100,400,4096}"
  hosts: *aws
  tenants: ["*.amazonaws.com"]
  variables: [AWS_SESSION_TOKEN, SESSIONTOKEN]
aws-bedrock-key:
  shape:
    - "ABSKQmVkcm9ja0FQSUtleS<base64:28>{base64:50,80,220}"
    - "ABSK<base64:46>{base64:60,80,230}"
    - "bedrock-api-key-YmVkcm9jay5hbWF6b25hd3MuY29t<base64:40>{base64:60,1200,8192}"
  hosts: ["{bedrock,bedrock-fips,bedrock-runtime,bedrock-runtime-fips}.{us,eu,ap,sa,ca,me,af,il,mx}-*.amazonaws.com",
    "bedrock-mantle.*.api.aws"]
  tenants: ["*.amazonaws.com"]
  variables: [AWS_BEARER_TOKEN_BEDROCK]
google-api-key:
  shape:
    - "AIzaSy{url:33,33,40}"
    - "AIza{url:35,35,40}"
  published:  # a Firebase app's, and the one that loads a map in a page
    - {after: 'apiKey\W{1,5}', near: 'authDomain|messagingSenderId|firebaseio\.com'}
    - {after: '"current_key": ?"', near: mobilesdk_app_id|oauth_client}
    - {after: 'API_KEY</key>\s*<string>', near: GCM_SENDER_ID|GOOGLE_APP_ID}
    - {after: '(?:PUBLIC|VITE|REACT_APP)_FIREBASE_API_?KEY\W{1,4}'}
    - {after: 'maps/(?:api/js|embed/v1/\w+)\?(?:\S*&)?key='}
  hosts: ["*.googleapis.com"]
gemini-key:
  shape: "AQ.Ab8RN6{url:40,44,64}"
  hosts: ["*.googleapis.com"]
google-oauth-secret:
  shape: "GOCSPX-{url:24,28,40}"
  hosts: [oauth2.googleapis.com, accounts.google.com]
google-access-token:
  shape: "ya29.<dotted:8>{dotted:30,160,2048}"
  hosts: ["*.googleapis.com"]
google-refresh-token:
  shape: "1//0{url:40,100,200}"
  hosts: [oauth2.googleapis.com]
firebase-messaging-key:
  shape: "<url:11>:APA91b{url:120,134,200}"
  hosts: [fcm.googleapis.com]
azure-client-secret:
  shape: "<tilde:3>(8|7|6|5|4|3|2|1|0|9)Q~{tilde:30,34,40}"
  hosts: [login.microsoftonline.com]
  variables: [AZURE_CLIENT_SECRET, ARM_CLIENT_SECRET]
azure-storage-key:
  shape: "AccountKey={base64:80,86,88}"
  tenants: ["*.core.windows.net", "*.documents.azure.com"]
  examples: [Eby8vdM0, C2y6yDjf]  # the emulators'
  variables: [AZURE_STORAGE_KEY]
azure-shared-access-key:
  shape: "SharedAccessKey={base64:40,43,44}"
  tenants: ["*.servicebus.windows.net", "*.azure-devices.net"]
azure-service-key:
  shape: "{alnum:52}JQQJ99<alnum:22,26,30>"
  hosts: [dev.azure.com, "*.api.cognitive.microsoft.com"]
  tenants: ["*.openai.azure.com", "*.cognitiveservices.azure.com", "*.ai.azure.com", "*.inference.ml.azure.com"]
  variables: [AZURE_OPENAI_API_KEY, AZURE_OPENAI_KEY, AZURE_AI_API_KEY, AZURE_INFERENCE_CREDENTIAL]
azure-function-key:
  shape: "{url:44}AzFu<url:6>"
  tenants: ["*.azurewebsites.net"]
azure-registry-key:
  shape: "{base64:42}+ACR<base64:6>"
  tenants: ["*.azurecr.io"]
alibaba-access-key:
  shape: "LTAI{alnum:12,20,26}"
  hosts: ["{ecs,sts,ram,rds,vpc,slb,alidns,dysmsapi}.aliyuncs.com", "{ecs,sts,rds,vpc,slb}.{cn,ap,eu,us,me}-*.aliyuncs.com"]
  tenants: ["*.aliyuncs.com"]
tencent-secret-id:
  shape: "AKID{alnum:32,32,40}"
  hosts: ["*.tencentcloudapi.com", "*.*.tencentcloudapi.com"]
yandex-api-key:
  shape: "AQVN{url:35,36,40}"
  hosts: ["*.api.cloud.yandex.net"]
yandex-oauth-token:
  shape: "y(0|1|2|3)_{url:52,55,72}"
  hosts: [iam.api.cloud.yandex.net]
digitalocean-token:
  shape: "do(p|o|r)_v1_{hex:56,64,80}"
  hosts: [api.digitalocean.com]
  variables: [DIGITALOCEAN_ACCESS_TOKEN, DIGITALOCEAN_TOKEN, DO_TOKEN]
cloudflare-token:
  shape: "cf(ut|at|k)_{alnum:40,48,64}"
  hosts: [api.cloudflare.com]
  variables: [CLOUDFLARE_API_TOKEN, CLOUDFLARE_API_KEY, CF_API_TOKEN]
cloudflare-origin-key:
  shape: "v1.0-{hex:24}-{hex:140,146,160}"
  hosts: [api.cloudflare.com]
heroku-key:
  shape: "HRKU-{url:36,60,80}"
  hosts: [api.heroku.com]
  variables: [HEROKU_API_KEY]
fly-token:
  shape:
    - "fo1_{url:40,43,64}"
    - "fm(2|1r|1a)_<base64:60>{base64:60,400,4096}"
  hosts: [api.fly.io, api.machines.dev]
netlify-token:
  shape: "nf(p|c|o|u|b)_{alnum:32,36,64}"
  hosts: [api.netlify.com]
  variables: [NETLIFY_AUTH_TOKEN]
vercel-token:
  shape: "vc(p|i|a|r|k)_{alnum:24,56,80}"
  hosts: [api.vercel.com, ai-gateway.vercel.sh]
  variables: [VERCEL_TOKEN]
vercel-blob-token:
  shape: "vercel_blob_rw_<alnum:12,16,24>_{alnum:24,30,48}"
  hosts: [blob.vercel-storage.com]
render-key:
  shape: "rnd_{alnum:24,28,40}"
  hosts: [api.render.com]
scalingo-token:
  shape: "tk-us-{url:44,48,64}"
  hosts: [auth.scalingo.com, "api.*.scalingo.com"]
deno-token:
  shape: "dd(p|o)_{alnum:32,36,48}"
  hosts: [api.deno.com]
tailscale-key:
  shape: "tskey-(api|auth|client|scim|webhook)-<alnum:8,12,24>-{alnum:20,32,64}"
  hosts: [api.tailscale.com, controlplane.tailscale.com]
terraform-token:
  shape: "<alnum:14>.atlasv1.{url:56,67,90}"
  hosts: [app.terraform.io]
vault-token:
  shape: "hv(s|b|r).{url:24,90,500}"
  tenants: ["*.hashicorp.cloud"]
  fixed: [CAESI, AAAAAQ]
  variables: [VAULT_TOKEN]
pulumi-token:
  shape: "pul-{hex:40,40,64}"
  hosts: [api.pulumi.com]
doppler-token:
  shape:
    - "dp.(pt|ct|sa|scim|audit|st).{alnum:40,43,48}"
    - "dp.st.<url:2,3,35>.{alnum:40,43,48}"
  hosts: [api.doppler.com]
infracost-key:
  shape: "ico-{alnum:32,32,40}"
  hosts: ["{pricing,dashboard}.api.infracost.io"]
docker-swarm-token:
  shape: "SWMTKN-1-<lower:48,50,52>-{lower:24,25,26}"
docker-swarm-key:
  shape: "SWMKEY-1-{base64:43}"
openshift-token:
  shape: "sha256~{url:43}"
ngrok-token:
  hosts: [api.ngrok.com]
  variables: [NGROK_AUTHTOKEN, NGROK_API_KEY]
hetzner-token:
  hosts: [api.hetzner.cloud]
  variables: [HCLOUD_TOKEN]
linode-token:
  hosts: [api.linode.com]
  variables: [LINODE_TOKEN]
