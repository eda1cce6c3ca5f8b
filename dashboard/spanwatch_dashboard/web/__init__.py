"""What is served beside Streamlit."""
