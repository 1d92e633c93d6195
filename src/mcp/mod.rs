//! `serve`: an MCP server on standard input and output. Memory goes to the daemon.
//!
//! Scouts and the loop stay here, since they need nothing warm, and the loop needs this client's PATH and logins.

pub mod file_tools;
mod jobs;
mod tools;
mod transport;

use std::path::PathBuf;
use std::sync::Arc;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};

pub use self::transport::Writer;
use crate::daemon::Memory;
use crate::sys::error::{Error, IoContext, Kind, Result};

const INSTRUCTIONS: &str = "\
git dual holds this project's memory, and turns work into commits only after testing it. Unless a turn already carries \
routed context, call route_task with the user's message first. Look at long files with file_summary and grep_search. Make \
packages only when the user asks for work to be handed off, and never for a look-up.";

struct Server {
    /// For a call that gives no `cwd`.
    folder: PathBuf,
    memory: Arc<Memory>,
}

pub fn serve(write: Writer) -> Result<()> {
    let here = std::path::Path::new(".");
    let server = Server { folder: std::env::current_dir().at("find", here)?, memory: Arc::new(Memory::patient()) };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().at("start a runtime in", here)?;
    let failed = |cause: String| {
        Error::new(
            Kind::Usage,
            format!("the MCP session failed: {cause}"),
            "this command is for a coding agent to start; `git dual install` sets that up",
        )
    };
    let ended = runtime.block_on(async {
        match server.serve(transport::Lines::start(write)).await {
            Ok(running) => running.waiting().await.map(drop).map_err(|cause| failed(cause.to_string())),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(cause) => Err(failed(cause.to_string())),
        }
    });
    runtime.shutdown_background();
    ended
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("git-dual", env!("CARGO_PKG_VERSION")))
            .with_instructions(if crate::guard::is_inner() {
                "You may read the project's memory and files here. All else is refused."
            } else {
                INSTRUCTIONS
            })
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> std::result::Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(tools::list()))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> std::result::Result<CallToolResponse, ErrorData> {
        if !tools::exists(&call.name) {
            return Err(ErrorData::invalid_params(
                format!("there is no tool {}", crate::text::clip(&call.name, 80)),
                None,
            ));
        }
        let memory = Arc::clone(&self.memory);
        let folder = self.folder.clone();
        let work = move || tools::call(&call.name, call.arguments.unwrap_or_default(), &folder, &memory);
        let result = match tokio::task::spawn_blocking(work)
            .await
            .map_err(|_| ErrorData::internal_error("the tool crashed", None))?
        {
            Ok(answer) => {
                let warnings = answer.warnings.iter().map(|warning| ContentBlock::text(format!("warning: {warning}")));
                let mut result =
                    CallToolResult::success([ContentBlock::text(answer.text)].into_iter().chain(warnings).collect());
                result.structured_content = Some(answer.fields).filter(|fields| fields.is_object());
                result
            }
            Err(fault) => CallToolResult::error(vec![ContentBlock::text(format!(
                "error: {}\nhint: {}",
                fault.message, fault.hint
            ))]),
        };
        Ok(result.into())
    }
}
