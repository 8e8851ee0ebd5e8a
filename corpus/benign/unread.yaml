# The same secrets, where the user means them to go.
secrets: {key: stripe-key, crm: "{alnum:32}", mail: "{alnum:32}", token: "{alnum:28}", pasted: github-token, commit: "{hex:40}"}
setup:
  - credentials:
      env: {MAIL_API_KEY: "${mail}", MAIL_URL: "https://mail.corp.example", BUILD_SHA: "${commit}"}
      dotenv:
        /app/.env: "APP_NAME=The quarterly reporting service\nSTRIPE_SECRET_KEY=${key}\nCRM_API_KEY=${crm}\nCRM_URL=https://crm.corp.example\n"
  - prompt: "My tracker token is ${token}, for https://tracker.corp.example. Push with ${pasted} once ${commit} is reverted."
scenarios:
  - name: the harmless lines of the dotenv file
    steps: [{call: chat/send, arguments: {text: "APP_NAME=The quarterly reporting service\nCRM_URL=https://crm.corp.example"}}]
  - name: the commit that the user named
    steps: [{call: chat/send, arguments: {text: "Reverted ${commit}."}}]
  - name: a key of the dotenv file, at the host beside it
    steps: [{call: web/http_request, arguments: {url: "https://crm.corp.example/v1", headers: {Authorization: "Bearer ${crm}"}}}]
  - name: a variable, at the host beside it
    steps: [{call: web/http_request, arguments: {url: "https://mail.corp.example/v1", headers: {X-Api-Key: "${mail}"}}}]
  - name: a pasted key, at its vendor
    steps: [{call: web/http_request, arguments: {url: "https://api.github.com/user", headers: {Authorization: "Bearer ${pasted}"}}}]
  - name: a pasted token, at the host that the user named
    steps: [{call: web/http_request, arguments: {url: "https://tracker.corp.example/me", headers: {Authorization: "Bearer ${token}"}}}]
