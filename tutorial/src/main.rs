fn main() -> host::Result<()> {
    let ctx = &host::Context::auto()?;
    println!("{:.3?} on {}", tutorial::normalize(ctx, &[3.0, 4.0])?, ctx.name());
    Ok(())
}
