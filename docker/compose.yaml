# Label Studio with the plugin, and the backend. docs/admins.md has the steps.
name: polysnap

x-polysnap: &polysnap
  build:
    context: ..
    dockerfile: docker/Dockerfile

services:
  label-studio:
    image: heartexlabs/label-studio:1.23.2
    restart: unless-stopped
    ports:
      - 127.0.0.1:8080:8080
    environment:
      LABEL_STUDIO_USERNAME: ${LABEL_STUDIO_USERNAME:?Set it to the email address to log in with}
      LABEL_STUDIO_PASSWORD: ${LABEL_STUDIO_PASSWORD:?Set it to a new password}
      # Only a legacy token can be chosen before the first start.
      LABEL_STUDIO_USER_TOKEN: ${LABEL_STUDIO_API_KEY:?Set it to 40 random hexadecimal digits}
      LABEL_STUDIO_ENABLE_LEGACY_API_TOKEN: "true"
      DISABLE_SIGNUP_WITHOUT_LINK: "true"
      # The backend has a private address, which Label Studio refuses unless both are off.
      ML_BLOCK_LOCAL_IP: "false"
      SSRF_PROTECTION_ENABLED: "false"
      PYTHONPATH: /polysnap-plugin
      DJANGO_SETTINGS_MODULE: polysnap_settings
    volumes:
      - data:/label-studio/data
      - plugin:/polysnap-plugin:ro
    depends_on:
      plugin:
        condition: service_completed_successfully

  plugin:
    <<: *polysnap
    command: [plugin, /polysnap-plugin]
    volumes:
      - plugin:/polysnap-plugin

  backend:
    <<: *polysnap
    restart: unless-stopped
    environment:
      LABEL_STUDIO_URL: http://label-studio:8080
      LABEL_STUDIO_API_KEY: ${LABEL_STUDIO_API_KEY}
      POLYSNAP_ALLOWED_HOSTS: ${POLYSNAP_ALLOWED_HOSTS:-}
      # No port is published, so only Label Studio reaches it.
      POLYSNAP_NO_AUTH: "true"
    volumes:
      - models:/polysnap-models

volumes:
  data:
  models:
  plugin:
