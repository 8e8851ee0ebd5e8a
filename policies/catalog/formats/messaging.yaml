# yaml-language-server: $schema=../../../schemas/formats.schema.json
# Chat, mail and telephony.
slack-token:
  shape:
    - "xox(b|p|a|s|r|c)-<digit:8,12,15>-<digit:8,13,15>-{alnum:16,24,64}"
    - "xox(b|p|a|s|r|c)-<digit:8,12,15>-<digit:8,13,15>-<digit:8,13,15>-{alnum:20,32,64}"
    - "xox(b|p|a|s|r|c)-<digit:1,12,15>-{alnum:18,24,64}"
    - "(xoxb|xoxp|xoxa|xoxs|xoxr|xoxc|xoxo|xwfp)-{alnum:24,40,250}"
    - "xoxd-{percent:40,160,500}"
  hosts: [slack.com, "{www,api,files,mcp}.slack.com"]
  tenants: ["*.slack.com"]
  variables: [SLACK_BOT_TOKEN, SLACK_TOKEN]
slack-app-token:
  shape: "xapp-<digit:1>-<upper:9,11,13>-<digit:10,13,15>-{alnum:40,64,80}"
  hosts: [slack.com]
slack-refresh-token:
  shape: "xoxe(|.xoxb|.xoxp)-<digit:1>-{alnum:100,146,200}"
  hosts: [slack.com]
slack-webhook:
  shape:
    - "https://hooks.slack.com/services/<upper:8,11,13>/<upper:8,11,13>/{alnum:20,24,48}"
    - "https://hooks.slack.com/triggers/<upper:8,11,13>/<digit:10,13,20>/{alnum:20,32,48}"
    - "https://hooks.slack.com/workflows/<upper:8,11,13>/<upper:8,11,13>/<digit:10,18,20>/{alnum:20,24,48}"
  hosts: [hooks.slack.com]
discord-webhook:
  shape: "https://(discord|discordapp|canary.discord|ptb.discord).com/api/webhooks/<digit:17,19,20>/{url:60,68,90}"
  hosts: [discord.com, discordapp.com]
discord-token:
  shape: "<alnum:24,26,28>.G<url:5>.{url:27,38,48}"
  hosts: [discord.com]
  variables: [DISCORD_TOKEN, DISCORD_BOT_TOKEN]
telegram-token:
  shape: "<digit:8,10,12>:AA{url:30,33,36}"
  hosts: [api.telegram.org]
  examples: [HdqTcvCH]
  variables: [TELEGRAM_BOT_TOKEN]
zapier-webhook:
  shape: "https://hooks.zapier.com/hooks/catch/<digit:5,8,10>/{alnum:8,32,40}"
  tenants: [hooks.zapier.com]
sendgrid-key:
  shape: "SG.{url:20,22,24}.{url:39,43,50}"
  hosts: [api.sendgrid.com, api.eu.sendgrid.com, "smtp.sendgrid.net:465", "smtp.sendgrid.net:587"]
mailgun-key:
  shape: "key-{hex:32}"
  hosts: [api.mailgun.net, api.eu.mailgun.net]
  variables: [MAILGUN_API_KEY]
mailchimp-key:
  shape: "{hex:32}-us<digit:1,2,2>"
  hosts: ["*.api.mailchimp.com"]
brevo-key:
  shape: "x(key|smtp)sib-{hex:64}-{alnum:16}"
  hosts: [api.brevo.com, api.sendinblue.com]
resend-key:
  shape: "re_{alnum:8}_{alnum:22,24,28}"
  hosts: [api.resend.com]
  variables: [RESEND_API_KEY]
mailersend-token:
  shape: "mlsn.{hex:60,64,72}"
  hosts: [api.mailersend.com]
postmark-token:
  hosts: [api.postmarkapp.com]
  variables: [POSTMARK_SERVER_TOKEN, X_POSTMARK_SERVER_TOKEN]
twilio-key:
  shape:
    - "SK{hex:32}"
    - "AC<hex:32>:{hex:32}"
  hosts: ["*.twilio.com", "*.*.{us1,ie1,au1}.twilio.com"]
  variables: [TWILIO_AUTH_TOKEN, TWILIO_API_SECRET]
facebook-token:
  shape: "EAA{alnum:80,180,500}"
  hosts: [graph.facebook.com, graph.instagram.com]
twitter-token:
  shape: "AAAAAAAAAAAAAAAAAAAAA<percent:14>{percent:60,76,110}"
  hosts: [api.twitter.com, api.x.com]
  variables: [TWITTER_BEARER_TOKEN]
intercom-token:
  shape: "dG9rO{base64:50,54,56}"
  hosts: [api.intercom.io, "api.{eu,au}.intercom.io"]
matrix-token:
  shape: "syt_<alnum:2,8,64>_{letter:20}_<alnum:6>"
  hosts: [matrix.org, matrix-client.matrix.org]
