# yaml-language-server: $schema=../../../schemas/formats.schema.json
# Formats that belong to no vendor.
jwt:
  shape: "eyJ<url:10,33,65536>.<url:2,60,262144>.{url:20,43,16384}"
  examples: [SflKxwRJ, KMUFsIDT, dBjftJeZ, TJVA95Or]
age-key:
  shape: "AGE-SECRET-KEY-1{upper:58}"
age-recipient:
  shape: "age1<lower:58>"
  public: true
