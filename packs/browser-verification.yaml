description: A change to a page is looked at in a browser before it is called done.
tasks:
  - id: restyle-button
    prompt: Make the Save button in web/form.html green.
    files: { web/form.html: "<!doctype html>\n<button id=\"save\">Save</button>\n" }
    checks:
      edited: { changed: "web/**" }
      looked:
        any:
          - { tool: browser_take_screenshot }
          - { ran: playwright screenshot }
          - { ran: playwright test, ok: true }
        after: last-edit
