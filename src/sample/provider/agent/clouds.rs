//! The clouds that a variable can switch a CLI to, and that then pay in place of any login.

#[derive(PartialEq)]
pub struct Cloud {
    /// As in "paid for by ...".
    pub account: &'static str,
    pub switch: &'static str,
    /// Variables that say where requests go.
    pub routing: &'static [&'static str],
    /// Keys that buy model calls and nothing else, and so may be handed to an agent unasked.
    pub keys: &'static [&'static str],
}

const AWS_ROUTING: &[&str] = &[
    "AWS_REGION",
    "AWS_DEFAULT_REGION",
    "ANTHROPIC_BEDROCK_BASE_URL",
    "ANTHROPIC_BEDROCK_MANTLE_BASE_URL",
    "ANTHROPIC_AWS_BASE_URL",
    "ANTHROPIC_AWS_WORKSPACE_ID",
];

pub const OF_CLAUDE: &[Cloud] = &[
    Cloud {
        account: "your AWS account, through Amazon Bedrock",
        switch: "CLAUDE_CODE_USE_BEDROCK",
        routing: AWS_ROUTING,
        keys: &["AWS_BEARER_TOKEN_BEDROCK"],
    },
    Cloud {
        account: "your AWS account, through Amazon Bedrock's Mantle endpoint",
        switch: "CLAUDE_CODE_USE_MANTLE",
        routing: AWS_ROUTING,
        keys: &["AWS_BEARER_TOKEN_BEDROCK"],
    },
    Cloud {
        account: "your AWS account, through Anthropic's platform there",
        switch: "CLAUDE_CODE_USE_ANTHROPIC_AWS",
        routing: AWS_ROUTING,
        keys: &["ANTHROPIC_AWS_API_KEY"],
    },
    Cloud {
        account: "your Google Cloud project, through Vertex AI",
        switch: "CLAUDE_CODE_USE_VERTEX",
        routing: &["ANTHROPIC_VERTEX_PROJECT_ID", "ANTHROPIC_VERTEX_BASE_URL", "CLOUD_ML_REGION"],
        keys: &[],
    },
    Cloud {
        account: "your Google Cloud project, through Anthropic's platform there",
        switch: "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD",
        routing: &["ANTHROPIC_GOOGLE_CLOUD_PROJECT", "ANTHROPIC_GOOGLE_CLOUD_LOCATION"],
        keys: &[],
    },
    Cloud {
        account: "your Azure subscription, through Microsoft Foundry",
        switch: "CLAUDE_CODE_USE_FOUNDRY",
        routing: &["ANTHROPIC_FOUNDRY_RESOURCE", "ANTHROPIC_FOUNDRY_BASE_URL"],
        keys: &["ANTHROPIC_FOUNDRY_API_KEY"],
    },
];

pub const GEMINI_ON_VERTEX: Cloud = Cloud {
    account: "your Google Cloud project, through Vertex AI",
    switch: "GOOGLE_GENAI_USE_VERTEXAI",
    routing: &["GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_LOCATION", "GOOGLE_VERTEX_BASE_URL"],
    keys: &["GOOGLE_API_KEY"],
};

impl Cloud {
    /// `value_of` looks a variable up.
    pub fn is_chosen(&self, value_of: impl Fn(&str) -> Option<String>) -> bool {
        let value = value_of(self.switch).unwrap_or_default();
        ["1", "true", "yes", "on"].contains(&value.trim().to_lowercase().as_str())
    }
}
